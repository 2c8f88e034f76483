"""The parts of the page that are plain HTML. Everything that comes from the file goes through ``escape``."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import NamedTuple

from pyshmem.core import wording
from pyshmem.trace.history import Array, History, Team, size_text
from pyshmem.trace.reader import Trace

MOST_PROBLEMS = 20
MOST_ARRAYS = 200
MOST_TEAMS = 500
MOST_HEADINGS = 5
MOST_BUTTONS = 8
MOST_PES_OPEN = 12
ARRAY_COLOURS = 6


class Problem(NamedTuple):
    title: str
    text: str
    events: list[int]


def problems(trace: Trace) -> list[Problem]:
    found: dict[tuple[str, str], list[int]] = {}
    # A PE that had already left a deadlocked job got no report of its own.
    report = next((text for r in trace.events if r.category == "stuck" and (text := r.args["text"])), "")
    for index, record in enumerate(trace.events):
        if record.category in ("race", "failure", "stuck"):
            text = record.args["text"] or report
            found.setdefault((record.category, text), []).append(index)
    result = []
    for (category, text), indices in found.items():
        indices.sort(key=lambda index: trace.events[index].pe)
        records = [trace.events[index] for index in indices]
        if category == "stuck":
            text = text.removeprefix("DeadlockError: ")
            text = text or "\n".join(["deadlock", wording.by_pe((r.pe, r.args["account"]) for r in records)])
            text = text[0].upper() + text[1:]
        elif category == "failure":
            text = f"{wording.pes(sorted({record.pe for record in records}))} failed with {text}"
        title, _, rest = text.partition("\n")
        result.append(Problem(title, rest, indices))
    return result


def alerts(trace: Trace) -> str:
    """What went wrong, and what the trace lacks."""
    found = problems(trace)
    parts = []
    for title, text, indices in found[:MOST_PROBLEMS]:
        # One button for each line that is involved.
        places: dict[tuple[str, int], int] = {}
        for index in indices:
            record = trace.events[index]
            places.setdefault((record.at, record.pe if len(indices) <= MOST_BUTTONS else 0), index)
        buttons = "".join(
            f'<button data-event="{index}">PE {trace.events[index].pe} {escape(trace.events[index].at)}</button>'
            for index in list(places.values())[:MOST_BUTTONS]
        )
        details = f"<pre>{escape(text)}</pre>" if text else ""
        parts.append(f'<div class="problem"><b>{escape(title)}</b>{buttons}{details}</div>')
    notes = []
    if len(found) > MOST_PROBLEMS:
        notes.append(f"{len(found) - MOST_PROBLEMS} more problems are marked on the timeline.")
    if limits := [record for record in trace.events if record.category == "limit"]:
        pes = wording.pes(sorted({record.pe for record in limits}))
        notes.append(f"Recording stopped early on {pes}, at the limit of {limits[0].args['events']:,} events a PE.")
    if trace.missing:
        notes.append(f"The job was killed before {wording.pes(sorted(trace.missing))} could write any events.")
    return "".join([*(f'<div class="notice">{note}</div>' for note in notes), *parts])


def shown_arrays(history: History) -> list[Array]:
    return sorted([array for array in history.arrays if array.nbytes][:MOST_ARRAYS])


def heap(history: History) -> str:
    """A row for each array and a column for each PE. Cell ``cell-R-P`` is row ``R`` on PE ``P``."""
    arrays, n_pes = shown_arrays(history), history.trace.n_pes
    if not arrays:
        return '<p class="hint">No symmetric array was recorded.</p>'
    step = 1 << ((n_pes - 1) // MOST_HEADINGS).bit_length()
    headings = "".join(f'<span style="flex:{min(step, n_pes - pe)}">PE {pe}</span>' for pe in range(0, n_pes, step))
    rows = [f'<tr><th class="number">Offset<th>Array<th class="number">Size<th><div class="pes">{headings}</div>']
    for row, array in enumerate(arrays):
        name = escape(array.name)
        cells = "".join(
            f'<i id="cell-{row}-{pe}" title="PE {pe}" class="{"" if pe in history.arrays[array] else "absent"}"></i>'
            for pe in range(n_pes)
        )
        freed = ", freed" if array in history.freed else ""
        rows.append(
            f'<tr class="colour{row % ARRAY_COLOURS}{" freed" if freed else ""}"><td class="number">{array.offset}'
            f'<td title="{escape(array.at)}"><b>{name}</b> <small>{escape(array.dtype)} {list(array.shape)}{freed}'
            f'</small><td class="number">{size_text(array.nbytes)}<td><div class="pes">{cells}</div>'
        )
    more = sum(bool(array.nbytes) for array in history.arrays) - len(arrays)
    return f"<table>{''.join(rows)}</table>" + (f'<p class="hint">And {more} later arrays.</p>' if more else "")


def _table(title: str, source: str, target: str, pairs: Iterable[tuple[int, int, int]]) -> str:
    """``pairs`` are (from, to, the world PE that the entry is about)."""
    cells = "".join(
        f'<span data-pe="{pe}"{" class=outside" if to < 0 else ""}><small>{key}</small>{to}</span>'
        for key, to, pe in pairs
    )
    return f'<div class="mapping {title}"><label><small>{source} PE</small>{target} PE</label><div>{cells}</div></div>'


def _team(team: Team, n_pes: int, is_open: bool) -> str:
    numbers = {pe: number for number, pe in enumerate(team.members)}
    forward = _table("forward", "team", "world", ((number, pe, pe) for pe, number in numbers.items()))
    reverse = _table("reverse", "world", "team", ((pe, numbers.get(pe, -1), pe) for pe in range(n_pes)))
    origin = escape(f"{team.origin} at {team.at}" if team.at else team.origin)
    return (
        f'<details class="team"{" open" if is_open else ""}><summary><b>{team.name}</b> {wording.pes(team.members)} '
        f"<small>{origin}</small><output></output></summary>{forward}{reverse}</details>"
    )


def teams(history: History) -> str:
    """The tree, as nested lists. It is walked with a stack, since a chain of splits may be very long."""
    parts, count, n_pes = [], 0, history.trace.n_pes
    stack: list[Team | str] = [history.world]
    while stack:
        if isinstance(team := stack.pop(), str):
            parts.append(team)
            continue
        count += 1
        if count <= MOST_TEAMS:
            # One team shows its tables, unless they would push the tree out of sight.
            is_open = count == 2 and n_pes <= MOST_PES_OPEN if history.world.children else True
            parts.append(f"<li>{_team(team, n_pes, is_open)}<ul>")
            stack.append("</ul></li>")
        stack += [team.children[key] for key in sorted(team.children, reverse=True)]
    more = f'<p class="hint">And {count - MOST_TEAMS} more teams.</p>' if count > MOST_TEAMS else ""
    return f"<ul>{''.join(parts)}</ul>{more}"
