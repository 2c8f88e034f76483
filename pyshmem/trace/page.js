"use strict";
// Text from the trace reaches the page only through textContent, or through plain() where plotly reads markup.
const byId = id => document.getElementById(id);
const all = selector => document.querySelectorAll(selector);
const plain = text => text.replace(/[&<>]/g, character => `&#${character.charCodeAt(0)};`);
const {pes, tick, styles, events: columns, sources, traffic} = JSON.parse(byId("data").textContent);

const MOST_DRAWN = 2500, BINS = 300, CLICK_PIXELS = 8, RED = styles.race.colour, INK = "#1c2333";
const FONT = {family: getComputedStyle(document.body).fontFamily, size: 12, color: "#475069"};
const CONFIG = {displayModeBar: false, responsive: true, doubleClick: false, showTips: false};
const timeline = byId("timeline"), laneHeight = Math.min(Math.max(Math.floor(520 / pes), Math.min(2048 / pes, 8)), 62);
const sourceAt = new Map(sources);

// Times are in milliseconds.
const events = columns.start.map((start, index) => {
  const event = {start, end: start + columns.duration[index]};
  for (const key in columns.pooled) event[key] = columns.pooled[key].pool[columns.pooled[key].indices[index]];
  event.style = styles[event.kind];
  return event;
});
// A call that never returned runs off the edge, or it would squeeze all the others into a corner.
const first = events[0]?.start ?? 0;
const last = events.reduce((time, event) => Math.max(time, event.style.endless ? event.start : event.end), first);
const span = last - first || 1;
const whole = [first - span / 80, first + span + span / (events.some(event => event.end > last) ? 5 : 80)];
let view = whole, selected = null, crowded = false;

const during = ([from, to]) => events.filter(event => event.end >= from && event.start <= to);
const lasting = ms => ms < 1 ? `${+(ms * 1000).toPrecision(3)} µs` : `${+ms.toPrecision(4)} ms`;
const hover = list => ({
  hoverinfo: "text", hovertext: list.map(event => `PE ${event.pe}: ${plain(event.name)}<br>${plain(event.at)}`),
});

function bars(list, {colour, shape}) {
  const from = event => Math.max(event.start, view[0]), waits = shape === "wait";
  return {
    type: "bar", orientation: "h", width: waits ? 0.62 : 0.34, ...hover(list),
    base: list.map(from), x: list.map(event => Math.min(event.end, view[1]) - from(event)),
    y: list.map(event => event.pe),
    marker: {color: colour, line: waits ? {color: "#1c233333", width: 0.6} : {color: colour, width: 1.5}},
    text: waits && laneHeight > 24 ? list.map(event => fits(event) ? plain(event.name) : "") : [],
    textposition: "inside", insidetextanchor: "middle", textangle: 0, textfont: {size: 11, color: "#39415a"},
  };
}

function fits(event) {
  const share = (Math.min(event.end, view[1]) - Math.max(event.start, view[0])) / (view[1] - view[0]);
  return share * timeline.clientWidth > 7 * event.name.length + 8;
}

// An arrow follows the data, so a get's points at the PE that called it.
function arrows(list, colour, width) {
  const ends = event => event.kind === "get" ? [event.peer, event.pe] : [event.pe, event.peer];
  const head = Math.min(5 + laneHeight / 10, 10) + width;
  return {
    mode: "lines+markers", hoverinfo: "skip", showlegend: false, line: {color: colour, width},
    x: list.flatMap(event => [event.start, event.end, null]), y: list.flatMap(event => [...ends(event), null]),
    marker: {symbol: "arrow", angleref: "previous", color: colour, size: list.flatMap(() => [0, head, 0]), opacity: 1,
      line: {width: 0}},
  };
}

function marks(list, {symbol, colour, shape}) {
  return {
    mode: "markers", x: list.map(event => event.start), y: list.map(event => event.pe), ...hover(list),
    cliponaxis: false,
    marker: {symbol, size: Math.min(laneHeight, 14), color: shape === "mark" ? colour : RED,
      line: {color: "white", width: 1}},
  };
}

// Too many events to tell apart: the lanes show the share of time spent waiting, and a strip above counts transfers.
function overview(list) {
  const dx = (view[1] - view[0]) / BINS, bin = time => Math.min(Math.max((time - view[0]) / dx, 0), BINS - 1e-9);
  const waiting = Array.from({length: pes}, () => Array(BINS).fill(0)), transfers = Array(BINS).fill(0);
  for (const {pe, start, end, style} of list) {
    const from = bin(start), to = bin(end);
    if (style.shape === "arrow") transfers[Math.floor(from)] += 1;
    for (let at = Math.floor(from); style.shape === "wait" && !style.endless && at < to; at++) {
      waiting[pe][at] += Math.min(to, at + 1) - Math.max(from, at);
    }
  }
  const bins = {x0: view[0] + dx / 2, dx, showlegend: true};
  return [
    {...bins, type: "heatmap", name: "share of time waiting", z: waiting, zmin: 0, zmax: 1, ygap: laneHeight / 8,
      colorscale: [[0, "#fafbfd"], [1, "#6f7da0"]], showscale: false,
      hovertemplate: "PE %{y} waits %{z:.0%}<extra></extra>"},
    {...bins, name: "transfers", y: transfers, yaxis: "y2", mode: "lines", fill: "tozeroy",
      line: {color: styles.put.colour, width: 1, shape: "hvh"}, hovertemplate: "%{y} transfers<extra></extra>"},
  ];
}

function draw() {
  const visible = during(view);
  crowded = visible.length > MOST_DRAWN;
  const traces = crowded ? overview(visible) : [], links = new Map(), strip = crowded ? 0.1 + 0.3 / pes : 0;
  for (const style of Object.values(styles)) {
    const list = visible.filter(event => event.style === style), name = style.label, legendgroup = name;
    if (!list.length || crowded && !style.symbol && !style.endless) continue;
    if (style.shape !== "mark") traces.push({...bars(list, style), name, legendgroup});
    if (style.shape === "arrow") traces.push({...arrows(list, style.colour, laneHeight > 24 ? 1.3 : 0.8), legendgroup});
    if (style.symbol) traces.push({...marks(list, style), name, legendgroup, showlegend: style.shape === "mark"});
  }
  for (const event of events) if (event.kind === "race") links.set(event.text, [...links.get(event.text) ?? [], event]);
  const shapes = [...links.values()].map(([one, other = one]) => ({
    type: "line", x0: one.start, y0: one.pe, x1: other.start, y1: other.pe, line: {color: RED, width: 1.5, dash: "dot"},
  }));
  if (selected) {
    const pad = (view[1] - view[0]) * (selected.style.symbol ? 10 : 4) / timeline.clientWidth;
    const [x0, x1] = [Math.max(selected.start, view[0]) - pad, Math.min(selected.end, view[1]) + pad];
    if (x0 < x1) shapes.push({x0, x1, y0: selected.pe - 0.4, y1: selected.pe + 0.4, line: {color: INK, width: 1.5}});
    if (selected.style.shape === "arrow") traces.push(arrows([selected], INK, 2.2));
  }
  byId("hint").textContent = crowded
    ? `${visible.length.toLocaleString("en")} events in view. Click or drag to zoom in and see each one.`
    : "Arrows follow the data; shaded bars are waits. Drag to zoom, or drag the time axis to move.";
  return Plotly.react(timeline, traces, {
    height: pes * laneHeight + 66, margin: {l: 52, r: 10, t: 30, b: 30}, font: FONT, barmode: "overlay", shapes,
    showlegend: true,
    legend: {orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false},
    xaxis: {range: [...view], ticks: "", separatethousands: true,
      ticksuffix: " ms", exponentformat: "none", gridcolor: "#eef1f6", zeroline: false},
    yaxis: {range: [pes - 0.5, -0.5], fixedrange: true, tickprefix: "PE ", dtick: tick, ticks: "", ticklabelstandoff: 6,
      gridcolor: "#dfe3ec", zeroline: false, showgrid: !crowded, domain: [0, 1 - strip]},
    yaxis2: {domain: [1 - 0.8 * strip, 1], visible: false, fixedrange: true, rangemode: "tozero"},
    hovermode: "closest", hoverlabel: {bgcolor: "white", font: FONT},
  }, CONFIG);
}

function show(middle, width) {
  view = width >= whole[1] - whole[0] ? whole : [middle - width / 2, middle + width / 2];
  draw();
}

function choose(pe) {
  byId("pe").value = pe;
  for (const cell of all(".mapping span")) cell.classList.toggle("chosen", cell.dataset.pe === `${pe}`);
  const memberships = [];
  for (const team of all(".team")) {
    const number = team.querySelector(".reverse .chosen").lastChild.textContent, badge = team.querySelector("output");
    Object.assign(badge, {textContent: number, className: number < 0 ? "outside" : ""});
    if (number >= 0) memberships.push(`${number} in ${team.querySelector("b").textContent}`);
  }
  byId("numbers").textContent = `PE ${pe} is number ${memberships.join(", ")}.`;
}

// With reveal, the view moves to the event, and narrows until events are drawn one by one.
function select(event, reveal) {
  if (!event) return;
  selected = event;
  const length = event.end > event.start ? `, for ${lasting(event.end - event.start)}` : "";
  const lines = sourceAt.get(event.at) ?? [];
  byId("event-title").textContent = `PE ${event.pe}: ${event.name}`;
  byId("event-time").textContent = `At ${event.start.toFixed(3)} ms${length}`;
  byId("event-text").textContent = event.text;
  byId("event-at").textContent = event.at && !lines.length ? `${event.at} (its source was not available)` : event.at;
  byId("source").replaceChildren(...lines.map(([number, textContent]) => {
    const line = Object.assign(document.createElement("div"), {textContent});
    line.dataset.line = number;
    line.classList.toggle("current", event.at.endsWith(`:${number}`));
    return line;
  }));
  for (const cell of all(".touched")) cell.classList.remove("touched");
  for (const id of [`${event.remote}-${event.peer}`, `${event.local}-${event.pe}`]) {
    byId(`cell-${id}`)?.classList.add("touched");
  }
  choose(event.pe);
  if (!reveal || !crowded && view[0] <= event.start && event.start <= view[1]) return draw();
  let width = Math.min(view[1] - view[0], 0.99 * (whole[1] - whole[0]));
  while (width > 1e-4 && during([event.start - width / 2, event.start + width / 2]).length > MOST_DRAWN / 3) width /= 2;
  show(event.start, width);
}

// Most calls are narrower than a pixel, so a click takes what is nearest, and a short call before a wait around it.
function click({clientX, clientY}) {
  const box = timeline.querySelector(".nsewdrag").getBoundingClientRect();
  const perPixel = (view[1] - view[0]) / box.width, time = view[0] + (clientX - box.left) * perPixel;
  const lane = Math.max((clientY - box.top) / box.height * pes - 0.5, -0.5);
  const distance = ({start, end, pe, peer, kind, style}) => {
    const across = Math.max(start - time, time - end, 0) / perPixel;
    if (pe === Math.round(lane)) return across + (style.symbol ? -4 : style.shape === "wait" ? 4 : 0);
    if (crowded || style.shape !== "arrow" || (lane - pe) * (lane - peer) > 0.1) return Infinity;
    const along = Math.abs(lane - (kind === "get" ? peer : pe)) / (Math.abs(peer - pe) || 1);
    return Math.abs(start + along * (end - start) - time) / perPixel + 1;
  };
  const nearest = during(view).reduce((best, event) => best && distance(best) <= distance(event) ? best : event, null);
  if (nearest && distance(nearest) <= (crowded ? box.width : CLICK_PIXELS)) select(nearest, crowded);
}

function step(by) {
  const own = events.filter(event => event.pe === (selected?.pe ?? +byId("pe").value));
  select(selected ? own[own.indexOf(selected) + by] : own[0], true);
}

function zoom(factor) {
  const held = selected && view[0] <= selected.start && selected.start <= view[1];
  show(held ? selected.start : (view[0] + view[1]) / 2, Math.max((view[1] - view[0]) * factor, 1e-4));
}

function drawTraffic() {
  if (!traffic) return byId("traffic").textContent = "None were recorded.";
  Plotly.react("traffic", [traffic.maps[byId("unit").value]], {...traffic.layout, font: FONT, dragmode: false}, CONFIG);
}

document.body.style.setProperty("--pes", pes);
byId("whole").onclick = () => show(0, Infinity);
byId("zoom-in").onclick = () => zoom(1 / 3);
byId("zoom-out").onclick = () => zoom(3);
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("unit").onchange = drawTraffic;
byId("pe").onchange = ({target}) => choose(target.value);
byId("teams").onclick = ({target}) => target.closest("[data-pe]") && choose(target.closest("[data-pe]").dataset.pe);
byId("alerts").onclick = ({target}) => select(events[target.dataset.event], true);
document.onkeydown = ({key, target, altKey}) => {
  if (target.tagName !== "SELECT" && !altKey && /^Arrow(Left|Right)$/.test(key)) step(key === "ArrowLeft" ? -1 : 1);
};
choose(0);
drawTraffic();
draw().then(() => {
  // plotly sends the drag layer a click of its own making after a press that did not become a drag.
  timeline.addEventListener("click", event => event.target.matches(".nsewdrag") && click(event));
  timeline.on("plotly_relayout", change => {
    if (!Object.keys(change).some(key => key.startsWith("xaxis.range"))) return;
    view = [...timeline.layout.xaxis.range];
    draw();
  });
  select(events[all(".problem button")[0]?.dataset.event], false);
});
