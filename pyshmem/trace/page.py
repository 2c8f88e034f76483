"""Put the viewer's page together: the assets, and the trace as the JSON that their scripts draw."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from html import escape
from importlib import resources
from itertools import islice
from string import Template
from typing import Any

from pyshmem.core import wording
from pyshmem.trace import answers, axis, chrome, problems
from pyshmem.trace.arrays import Array
from pyshmem.trace.history import History
from pyshmem.trace.reader import Record, Recording

SCRIPTS = (
    *("util", "model", "view", "frame", "overview", "drawing", "pointer", "selection"),
    *("answers", "replay", "traffic", "heap", "teams", "keys", "main"),
)
"""They share one scope, in this order."""
MOST_ARRAYS = 200
MOST_TEAMS = 500
OWN_SOURCE = re.compile(r"(.*/)?pyshmem/runtime/\w+\.py:\d+")
"""Release 0.1 gave the finalize at exit a line of pyshmem's own."""
SEGMENT_TEXTS = {
    "latency": "The run waits for a message to cross the network. Fewer messages in a row would shorten it.",
    "bandwidth": "The run waits for bytes to pass through a link. Moving less data would shorten it.",
    "compute": "The run waits for this PE to compute.",
    "wait": "The run waits here for a busy link or for another PE.",
}


def _pooled(values: Iterable[Hashable]) -> dict[str, list[Any]]:
    """A column with few distinct values, as those values and an index for each row."""
    pool: dict[Hashable, int] = {}
    indices = [pool.setdefault(value, len(pool)) for value in values]
    return {"pool": list(pool), "indices": indices}


def _kind(record: Record) -> str:
    """The key of its style in model.js."""
    if record.category == "path":
        return f"path-{record.name}"
    if record.category in ("allocate", "free", "team", "unlock"):
        return "other"
    return record.category if record.args.get("met", True) else "poll"


def _events(history: History, places: list[str], layout: axis.Axis, arrays: list[Array]) -> dict[str, Any]:
    """Columns, with a row for each event and then for each segment of the critical path."""
    trace, rows = history.trace, {array: row for row, array in enumerate(arrays)}
    path = trace.prediction.critical_path if trace.prediction else []
    records = trace.events + path
    starts = layout.starts + [segment.start for segment in path]
    ends = layout.ends + [segment.start + segment.duration for segment in path]
    touched = [tuple((rows[a], pe) for a, pe in meaning.touched if a in rows) for meaning in history.meanings]
    return {
        "start": [round(start, 3) for start in starts],
        "length": [round(end - start, 3) for start, end in zip(starts, ends, strict=True)],
        "pooled": {
            "pe": _pooled(record.pe for record in records),
            "peer": _pooled(record.args.get("peer") for record in records),
            "bytes": _pooled(r.args["bytes"] if r.category in axis.TRANSFERS else 0 for r in records),
            "landed": _pooled(layout.landings + [None] * len(path)),
            "kind": _pooled(map(_kind, records)),
            "name": _pooled(record.name for record in records),
            "at": _pooled(places + [segment.at for segment in path]),
            "text": _pooled([meaning.text for meaning in history.meanings] + [SEGMENT_TEXTS[s.name] for s in path]),
            "awaited": _pooled([meaning.awaited for meaning in history.meanings] + [None] * len(path)),
            "touched": _pooled(touched + [()] * len(path)),
        },
    }


def _array(history: History, array: Array) -> dict[str, Any]:
    return {
        "name": array.name,
        "offset": array.offset,
        "type": f"{array.dtype} {list(array.shape)}",
        "size": wording.size(array.nbytes),
        "at": array.at,
        "freed": array in history.freed,
        "runs": [(first, last - first + 1) for first, last in wording.runs_of(sorted(history.arrays[array]))],
    }


def _teams(history: History) -> list[dict[str, Any]]:
    return [
        {
            "name": team.name,
            "depth": depth,
            "members": team.members,
            "pes": wording.pes(team.members),
            "origin": f"{team.origin} at {team.at}" if team.at else team.origin,
            "destroyed": team.destroyed,
        }
        for team, depth in islice(history.teams.walk(), MOST_TEAMS)
    ]


def page_data(trace: Recording) -> dict[str, Any]:
    history, layout, found = History(trace), axis.lay_out(trace), problems.problems(trace)
    own = {at for at in {record.at for record in trace.events} if OWN_SOURCE.fullmatch(at)}
    places = ["" if record.at in own else record.at for record in trace.events]
    all_arrays = [array for array in history.arrays if array.nbytes]
    arrays, teams = sorted(all_arrays[:MOST_ARRAYS]), _teams(history)
    return {
        "pes": trace.n_pes,
        "network": trace.prediction and trace.prediction.network,
        "simulation": trace.simulation and trace.simulation._asdict(),
        "events": _events(history, places, layout, arrays),
        "steps": layout.steps,
        "sources": [[at, list(lines.items())] for at, lines in trace.sources.items() if at not in own],
        "opening": answers.opening_view(trace, layout),
        "answers": answers.answers(trace, layout, places),
        "problems": [
            {"title": problem.title, "text": problem.text, "events": problems.links(trace, problem)}
            for problem in found[: problems.MOST_PROBLEMS]
        ],
        "notices": problems.notices(trace, len(found)),
        "arrays": [_array(history, array) for array in arrays],
        "moreArrays": len(all_arrays) - len(arrays),
        "teams": teams,
        "moreTeams": sum(1 for _ in history.teams.walk()) - len(teams),
    }


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("assets", name).read_text("utf-8")


def render(trace: Recording) -> str:
    page = Template(_asset("page.html")).substitute(
        title=escape(trace.program or trace.path.name),
        # With no "<", no text can end the script element that holds it.
        data=chrome.compact(page_data(trace)).replace("<", "\\u003c"),
        css=_asset("page.css"),
        script="\n".join(_asset(f"{name}.js") for name in SCRIPTS),
    )
    # A file name that is not UTF-8 arrives with lone surrogates.
    return page.encode(errors="replace").decode()
