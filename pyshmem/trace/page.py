"""Put the viewer's page together: the panels, the data and figures for plotly.js, and the assets."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from html import escape
from importlib import resources
from string import Template
from typing import Any

from pyshmem.errors import ShmemError
from pyshmem.trace import chrome, panels
from pyshmem.trace.history import History
from pyshmem.trace.reader import Trace

NO_PLOTLY = (
    "the viewer needs plotly, which is the `view` extra of pyshmem-pgas: run `pip install plotly`, "
    "or `pip install '.[view]'` in the project's folder"
)
STYLES = {
    "collective": {"label": "collective", "colour": "#d3d9e6", "shape": "wait"},
    "wait": {"label": "wait", "colour": "#f6d58e", "shape": "wait"},
    "lock": {"label": "wait for a lock", "colour": "#dcc3ee", "shape": "wait"},
    "unfinished": {"label": "did not return", "colour": "#e3d3cf", "shape": "wait", "endless": True},
    "stuck": {
        "label": "deadlock or timeout",
        "colour": "#f3a6a0",
        "shape": "wait",
        "endless": True,
        "symbol": "square",
    },
    "order": {"label": "fence, quiet", "colour": "#475069", "shape": "call"},
    "other": {"label": "heap, team, unlock", "colour": "#9a8468", "shape": "call"},
    "put": {"label": "put", "colour": "#2563eb", "shape": "arrow"},
    "get": {"label": "get", "colour": "#0d9474", "shape": "arrow"},
    "atomic": {"label": "atomic", "colour": "#9333ea", "shape": "arrow"},
    "race": {"label": "race", "colour": "#d61f2c", "shape": "mark", "symbol": "diamond"},
    "failure": {"label": "failure", "colour": "#d61f2c", "shape": "mark", "symbol": "x"},
    "limit": {"label": "event limit", "colour": "#a16207", "shape": "mark", "symbol": "triangle-left"},
}
"""How each category is drawn, from the back to the front."""
MOST_TRAFFIC_ROWS = 256
MOST_LABELLED_ROWS = 8
MOST_TICKS = 16


def _pooled(values: Iterable[Hashable]) -> dict[str, list[Any]]:
    """A column with few distinct values, as those values and an index for each row."""
    pool: dict[Hashable, int] = {}
    indices = [pool.setdefault(value, len(pool)) for value in values]
    return {"pool": list(pool), "indices": indices}


def _events(history: History) -> dict[str, Any]:
    events, meanings = history.trace.events, history.meanings
    rows = {array: row for row, array in enumerate(panels.shown_arrays(history))}
    return {
        "start": [round(record.start / 1000, 6) for record in events],
        "duration": [round(record.duration / 1000, 6) for record in events],
        "pooled": {
            "pe": _pooled(record.pe for record in events),
            "peer": _pooled(record.args.get("peer") for record in events),
            "kind": _pooled(record.category if record.category in STYLES else "other" for record in events),
            "name": _pooled(record.name for record in events),
            "at": _pooled(record.at for record in events),
            "text": _pooled(meaning.text for meaning in meanings),
            "remote": _pooled(meaning.remote and rows.get(meaning.remote) for meaning in meanings),
            "local": _pooled(meaning.local and rows.get(meaning.local) for meaning in meanings),
        },
    }


def _traffic(trace: Trace) -> dict[str, Any] | None:
    """A heat map of where data went, so a get counts from its peer. A huge job has several PEs in a row."""
    group = -(-trace.n_pes // MOST_TRAFFIC_ROWS)
    size = -(-trace.n_pes // group)
    totals: dict[str, list[list[Any]]] = {unit: [[None] * size for _ in range(size)] for unit in ("bytes", "calls")}
    for record in trace.events:
        if record.category in ("put", "get", "atomic"):
            ends = record.pe // group, record.args["peer"] // group
            source, target = ends[::-1] if record.category == "get" else ends
            for unit, amount in (("bytes", record.args["bytes"]), ("calls", 1)):
                totals[unit][source][target] = (totals[unit][source][target] or 0) + amount
    if not any(map(any, totals["calls"])):
        return None
    axis = {
        "dtick": _tick(trace.n_pes, MOST_LABELLED_ROWS),
        "constrain": "domain",
        "showgrid": False,
        "zeroline": False,
    }
    maps = {
        unit: {
            "type": "heatmap",
            "z": z,
            "dx": group,
            "dy": group,
            "zmin": 0,
            "zmax": max(1, *(amount or 0 for row in z for amount in row)),
            **dict.fromkeys(("xgap", "ygap"), 2 if size <= MOST_TICKS else 0),
            "colorscale": [[0, "#d6e4fd"], [0.5, "#8ab3f9"], [1, "#1d47c0"]],
            "colorbar": {"thickness": 10, "outlinewidth": 0, "exponentformat": "SI"},
            "hoverongaps": False,
            "hovertemplate": f"PE %{{y}} to PE %{{x}}: %{{z:,}} {unit}<extra></extra>",
            "texttemplate": "%{z:.3~s}" if size <= MOST_LABELLED_ROWS else "",
        }
        for unit, z in totals.items()
    }
    layout = {
        "xaxis": {**axis, "title": {"text": "to PE"}},
        "yaxis": {**axis, "title": {"text": "from PE"}, "autorange": "reversed", "scaleanchor": "x"},
        "margin": {"l": 50, "r": 0, "t": 6, "b": 44},
        "plot_bgcolor": "#f4f6fa",
    }
    return {"maps": maps, "layout": layout}


def _tick(n_pes: int, most: int) -> int:
    """A power of two, so that labels fall on the rows of a grid."""
    return 1 << ((n_pes - 1) // most).bit_length()


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def render(trace: Trace) -> str:
    try:
        from plotly.offline import get_plotlyjs
    except ImportError:
        raise ShmemError(NO_PLOTLY) from None
    history = History(trace)
    data = {
        "pes": trace.n_pes,
        "tick": _tick(trace.n_pes, MOST_TICKS),
        "styles": STYLES,
        "events": _events(history),
        "sources": [[at, list(lines.items())] for at, lines in trace.sources.items()],
        "traffic": _traffic(trace),
    }
    html, css, script = (
        resources.files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    page = Template(html).substitute(
        title=escape(trace.program or trace.path.name),
        summary=f"{_count(trace.n_pes, 'PE')} &middot; {_count(len(trace.events), 'event')}",
        alerts=panels.alerts(trace),
        heap=panels.heap(history),
        teams=panels.teams(history),
        options="".join(f'<option value="{pe}">PE {pe}' for pe in range(trace.n_pes)),
        # With no "<", no text can end the script element that holds it.
        data=chrome.compact(data).replace("<", "\\u003c"),
        css=css,
        script=script,
        plotly=get_plotlyjs(),
    )
    # A file name that is not UTF-8 arrives with lone surrogates.
    return page.encode(errors="replace").decode()
