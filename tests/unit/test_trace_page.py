"""The viewer in headless Chromium, driven with the mouse and the keyboard."""

import json
import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from pyshmem import trace

VERSION_1 = Path(__file__).parents[1] / "data" / "trace_v1.json"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1300,1500"
)
MARKUP = '</script></pre><!--<i id="injected">&amp;$title %{x}'


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder, self.run = browser, folder, browser.execute_script

    def open(self, html):
        (self.folder / "page.html").write_text(html, encoding="utf-8")
        self.browser.get((self.folder / "page.html").as_uri())

    def load(self, document):
        (self.folder / "run.json").write_text(json.dumps(document))
        return trace.load(self.folder / "run.json")

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def each(self, selector, expression="element.textContent"):
        return self.run(f"return [...document.querySelectorAll(arguments[0])].map(element => {expression})", selector)

    def view(self):
        return self.run("return document.getElementById('timeline').layout.xaxis.range")

    def drawn(self, plot):
        return self.run(f"return document.getElementById('{plot}').data")

    def point(self, ms, lane, n_pes):
        """Move the mouse to a time and a PE of the timeline."""
        area, (first, last) = self.find("#timeline .nsewdrag"), self.view()
        x, y = (ms - first) / (last - first) - 0.5, (lane + 0.5) / n_pes - 0.5
        size = area.rect
        chain = ActionChains(self.browser, duration=0)
        return chain.move_to_element_with_offset(area, round(x * size["width"]), round(y * size["height"]))

    def until(self, condition):
        WebDriverWait(self.browser, 20, 0.02).until(lambda _: condition())


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (*FLAGS.split(), f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture
def page(browser, tmp_path):
    yield Page(browser, tmp_path)
    # The page's policy turns any request to the network into an entry here.
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def document(n_pes, entries):
    facts = {"format": "pyshmem-trace", "version": 1, "n_pes": n_pes, "program": "app.py"}
    return {"otherData": facts, "traceEvents": entries}


def call(pe, name, category, ms, length, **args):
    return {"ph": "X", "pid": pe, "name": name, "cat": category, "ts": ms * 1000, "dur": length * 1000, "args": args}


def test_a_real_trace(page):
    page.open(trace.load(VERSION_1).to_html())
    assert sorted(page.each(".problem b")) == ["Deadlock: no PE can go on", "Race on grid[3, 0:2] on PE 4"]
    marks = {each["name"]: sorted(each["y"]) for each in page.drawn("timeline") if each.get("mode") == "markers"}
    assert marks == {"race": [1, 2], "deadlock or timeout": [0, 1, 2, 3, 4]}

    page.browser.find_element("xpath", "//button[.='PE 3 trace_v1.py:31']").click()
    assert page.text("#source .current").strip() == 'shmem.signal_wait_until(ready, "==", 2)'
    assert "the word holds 1" in page.text("#event-text")
    page.browser.find_element("xpath", "//button[.='PE 2 trace_v1.py:29']").click()
    assert page.text("#source .current").endswith('# </script><b id="injected">both</b> write & nothing orders them')
    page.find("#previous").click()
    assert page.text("#event-title") == "PE 2: put"
    assert page.each(".touched", "element.closest('tr').querySelector('b').textContent + element.title") == ["gridPE 4"]
    ActionChains(page.browser).send_keys(Keys.LEFT).perform()
    assert page.text("#event-title") == "PE 2: broadcast"

    assert page.each("#heap td b") == ["grid", "counter", "ready", "lock", "scratch"]
    assert page.each("#heap .freed b") == ["scratch"] and len(page.each("#heap i:not(.absent)")) == 25

    expected = [[0] * 5 for _ in range(5)]
    for pe in range(5):
        expected[pe][(pe + 1) % 5] += 8 * (pe + 1)
        expected[(pe + 2) % 5][pe] += 32
        expected[pe][0] += 8
        expected[pe][4] += 16 * (pe in (1, 2))
    assert [[cell or 0 for cell in row] for row in page.drawn("traffic")[0]["z"]] == expected
    Select(page.find("#unit")).select_by_visible_text("calls")
    assert sum(cell or 0 for row in page.drawn("traffic")[0]["z"] for cell in row) == 17

    # The world, TEAM_SHARED, each row with its reverse, and the columns.
    teams = [range(5), range(5), [0, 1, 2], [2, 1, 0], [3, 4], [4, 3], [0, 3], [1, 4], [2]]
    for pe in (4, 0):
        Select(page.find("#pe")).select_by_value(str(pe))
        assert page.each(".team output") == [str(team.index(pe) if pe in team else -1) for team in teams]
    page.find("#teams li li li summary").click()
    page.find("#teams li li li .forward span").click()
    assert (
        page.text("#numbers")
        == "PE 2 is number 2 in TEAM_WORLD, 2 in TEAM_SHARED, 2 in team 2, 0 in team 4, 0 in team 3."
    )


def test_clicks_and_hostile_text_inside_a_notebook(page):
    layout = {"dtype": MARKUP, "itemsize": 8, "shape": [4], "strides": [8]}
    moved = {"bytes": 8, "remote": [8, 16]}
    entries = [
        {"ph": "M", "pid": 0, "name": "source", "args": {"at": f"{MARKUP}:1", "first": 1, "lines": [MARKUP]}},
        call(0, "zeros", "allocate", 0, 1, array=MARKUP, offset=0, at=MARKUP, **layout),
        call(0, MARKUP, "team", 2, 1, team=2, parent=0, members=[0], at=MARKUP),
        call(0, "put", "put", 20, 0.001, peer=2, **moved),
        call(0, "get", "get", 40, 0.001, peer=1, **moved),
        call(1, MARKUP, "collective", 50, 50, team=0, bytes=0, at=f"{MARKUP}:1"),
        call(1, "quiet", "order", 55, 0.001, ctx=0),
        call(2, MARKUP, "failure", 90, 0, text=f"{MARKUP}\n{MARKUP}", at=MARKUP),
    ]
    hostile = document(3, entries)
    hostile["otherData"]["program"] = MARKUP
    page.open(page.load(hostile)._repr_html_())
    page.browser.switch_to.frame(0)
    arrows = [each["y"] for each in page.drawn("timeline") if each.get("mode") == "lines+markers"]
    assert arrows == [[0, 2, None], [1, 0, None]]
    for ms, lane, title in [(20, 1, "PE 0: put"), (40, 0, "PE 0: get"), (55, 1, "PE 1: quiet")]:
        page.point(ms, lane, 3).click().perform()
        assert page.text("#event-title") == title
    assert page.text("#event-text") == "Completes the transfers that this PE started."
    page.point(70, 1, 3).click().perform()
    assert page.text("#event-title") == f"PE 1: {MARKUP}"
    assert page.each("h1, #source .current, #heap td b, .problem pre") == [MARKUP] * 4
    assert MARKUP in page.each("#timeline .bartext") and not page.each("#injected")

    page.point(30, 1, 3).click_and_hold().move_by_offset(100, 0).move_by_offset(100, 0).release().perform()
    page.until(lambda: page.view()[0] > 25)
    assert page.view()[1] < 55 and page.text("#event-title") == f"PE 1: {MARKUP}"
    assert [each["y"] for each in page.drawn("timeline") if each.get("mode") == "lines+markers"] == arrows[1:]
    page.find("#whole").click()
    assert page.view()[0] <= 0 and page.view()[1] >= 100


@pytest.mark.slow
def test_64_pes_and_100000_events(page):
    entries = []
    for step in range(782):
        for pe in range(64):
            entries.append(call(pe, "put", "put", step + pe / 200, 0.01, peer=(pe + 1) % 64, bytes=step + 1))
            entries.append(call(pe, "barrier_all", "collective", step + 0.5, 0.4, team=0, bytes=0))
    page.open(page.load(document(64, entries)).to_html())
    assert page.text("#hint").startswith("100,096 events in view")
    waiting = page.drawn("timeline")[0]["z"][0]
    assert sum(waiting) / len(waiting) == pytest.approx(0.4, abs=0.02)
    page.point(500, 37, 64).click().perform()
    first, last = page.view()
    assert page.text("#event-title").startswith("PE 37:") and 490 < first < last < 510
    assert len(page.each("#timeline *", "0")) < 10_000
    step = round((first + last) / 2)
    page.point(step + 11 / 200, 11, 64).click().perform()
    assert page.text("#event-text").startswith(f"Writes {step + 1} B") and page.text("#event-title") == "PE 11: put"
