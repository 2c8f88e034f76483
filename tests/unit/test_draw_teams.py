"""``pyshmem teams``: what it prints is read back and compared with plain list slicing."""

import json
import re
import subprocess
import sys

import pytest

from pyshmem.launch import cli
from pyshmem.launch.cli import split_chain


@pytest.fixture
def teams(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)

    def run(command, *words):
        try:
            status = cli.main(["teams", *command.split(), *words])
        except SystemExit as ending:
            status = ending.code
        return status, *capsys.readouterr()

    return run


def grid(pes, width):
    rows = [pes[first : first + width] for first in range(0, len(pes), width)]
    return rows + [pes[x::width] for x in range(min(width, len(pes)))]


def test_a_small_world_is_drawn_as_grids(teams):
    drawing = """\
2d:3: 5 teams
                              world PE of each team PE
forward  start  stride  size  0 1 2
row0         0       1     3  0 1 2
row1         3       1     2  3 4
col0         0       3     2  0 3
col1         1       3     2  1 4
col2         2       1     1  2

         team PE of each world PE
reverse  0 1 2 3 4
row0     0 1 2 . .
row1     . . . 0 1
col0     0 . . 1 .
col1     . 0 . . 1
col2     . . 0 . .

In reverse tables, a world PE with a dot or no entry is not a member: -1.
"""
    assert teams("-n 5 2d:3") == (0, drawing, "")


@pytest.mark.parametrize("n", [1, 7, 12, 131])
def test_json_matches_list_slicing(teams, n):
    status, out, _ = teams(f"-n {n} strided:{n - 1},-1 2d:4 strided:0,2 2d:2 --json")
    expected = [[list(range(n))], [list(range(n))[::-1]]]
    expected.append(grid(expected[-1][0], 4))
    expected.append([pes[::2] for pes in expected[-1]])
    expected.append([child for pes in expected[-1] for child in grid(pes, 2)])
    steps = json.loads(out)["steps"]
    assert status == 0
    assert [[team["forward"] for team in step["teams"]] for step in steps] == expected
    for team in (team for step in steps for team in step["teams"]):
        assert team["reverse"] == {str(pe): number for number, pe in enumerate(team["forward"])}
        assert team["forward"] == [team["start"] + team["stride"] * i for i in range(team["size"])]


def test_all_draws_every_entry(teams):
    _, out, _ = teams("-n 300 strided:299,-1 2d:7 --all")
    world = list(range(300))[::-1]
    expected = []
    for step in ([world], grid(world, 7)):
        expected += [pair for pes in step for pair in enumerate(pes)]
        expected += [pair for pes in step for pair in sorted((pe, i) for i, pe in enumerate(pes))]
    assert [(int(key), int(value)) for key, value in re.findall(r"(?<= )(\d+):(\d+)", out)] == expected
    assert max(map(len, out.splitlines())) <= 80
    assert "..." not in out


@pytest.mark.parametrize("chain", ["", "2d:1", "2d:128", "2d:100 2d:7", "2d:128 strided:127,-2"])
def test_the_largest_world_stays_readable(teams, chain):
    status, out, _ = teams(f"-n 16384 {chain}")
    lines = out.splitlines()
    assert status == 0
    assert len(lines) <= 60 * max(1, len(chain.split()))
    assert max(map(len, lines)) <= 80
    assert "--all" in lines[-1]


def test_teams_drawn_and_left_out_add_up(teams):
    forward = teams("-n 16384 2d:100")[1].split("\n\n")[0]
    drawn = re.findall(r"^(?:row|col)\d+", forward, re.MULTILINE)
    assert len(drawn) + sum(map(int, re.findall(r"(\d+) more", forward))) == 164 + 100
    assert re.search(r"^row163 +16300 +1 +84  0:16300 1:16301 .* \.\.\. 83:16383$", forward, re.MULTILINE)


def test_one_pe_sees_its_row_and_column(teams):
    _, out, _ = teams("-n 16384 2d:128 --pe 300")
    assert out.startswith("2d:128: 256 teams, 2 with PE 300\n")
    assert re.findall(r"^(\w+) +(\d+)  \d+:", out, re.MULTILINE) == [("row2", "44"), ("col44", "2")]
    assert teams("-n 4 strided:0,2 --pe 1")[1].startswith("strided:0,2: 1 team, 0 with PE 1\n")


def test_a_split_that_fits_only_some_parents(teams):
    status, out, _ = teams("-n 7 2d:3 strided:0,2,2")
    assert status == 1
    assert "Refused by row2: " in out
    assert "Refused by col1, col2: " in out
    status, out, _ = teams("-n 7 2d:3 strided:0,2,2 --json")
    last = json.loads(out)["steps"][-1]
    assert status == 1
    assert [team["forward"] for team in last["teams"]] == [[0, 2], [3, 5], [0, 6]]
    assert [refusal["parent"] for refusal in last["refused"]] == ["row2", "col1", "col2"]


@pytest.mark.parametrize(
    "words",
    [["2D:", "4", "strided:", "2,", "-1,", "2"], [" 2d : 4  strided:2, -1, 2\r\n"], ["2d:4,", "Strided:2,-1,2"]],
)
def test_splits_as_people_type_them(teams, words):
    assert teams("-n 12", *words) == teams("-n 12 2d:4 strided:2,-1,2")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("-n 0", "1 to 16384"),
        ("-n 16385", "1 to 16384"),
        ("-n 4 --pe 4", "PEs 0 to 3"),
        ("-n 4 [red]3d:2", "'[red]3d:2' is not a split; write 2d:XRANGE or strided:"),
        ("-n 4 2d", "has 0 numbers; write 2d:XRANGE"),
        ("-n 4 2d:2,2", "has 2 numbers"),
        ("-n 4 2d:2x2", "whole numbers"),
        ("-n 4 strided:0,,2", "whole numbers"),
        ("-n 4 2d:0", "xrange=0"),
        ("-n 8 strided:1,-1,3", "ends at PE -1"),
        ("-n 8 strided:0,1,4 strided:2,1,4", "cannot apply strided:2,1,4 to strided"),
        ("-n 8 2d:2 strided:4", "any other of the 6 teams"),
    ],
)
def test_bad_requests_draw_nothing(teams, command, message):
    status, out, err = teams(command)
    assert (status, out) == (2, "")
    assert message in err


def test_a_chain_that_makes_too_many_teams_is_refused(teams, monkeypatch):
    monkeypatch.setattr(split_chain, "MOST_TEAMS", 20)
    status, _, err = teams("-n 16 2d:4 2d:2")
    assert status == 2
    assert "at 2d:2 the chain passes 20 teams" in err


def test_colour_changes_no_text(teams, monkeypatch):
    plain = teams("-n 40 2d:3")[1]
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    coloured = teams("-n 40 2d:3")[1]
    assert coloured != plain
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain
    assert json.loads(teams("-n 40 2d:3 --json")[1])["n_pes"] == 40


def test_drawing_and_tensors_load_neither_mpi_nor_numba():
    program = """
import argparse, sys
from pyshmem import tensor
from pyshmem.launch.cli import draw_teams
draw_teams.main(argparse.Namespace(n_pes=4, splits=["2d:2"], pe=None, all=False, json=False))
tensor.copy(tensor.empty(2, "hifloat8", "ub"), tensor.cast([1, 2], "hifloat8"))
assert not {"mpi4py.MPI", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
