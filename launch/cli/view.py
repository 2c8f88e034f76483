"""``pyshmem view``: turn a trace into one HTML page."""

from __future__ import annotations

import argparse
import gc
from pathlib import Path

from pyshmem.errors import UsageError
from pyshmem.trace import load

DESCRIPTION = """\
Turn a trace into one HTML page, which works offline: who waits longest, which
lines cost most, a timeline of each PE, the traffic between PEs, the symmetric
heap and the teams."""

EPILOG = """\
example:
  pyshmem run -n 4 --trace run.json app.py
  pyshmem view run.json                      writes run.html"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description, parser.epilog = DESCRIPTION, EPILOG
    parser.add_argument("trace", type=Path, metavar="TRACE", help="the file that --trace wrote")
    parser.add_argument("-o", "--output", type=Path, metavar="PAGE", help="where to write; by default TRACE with .html")


def main(args: argparse.Namespace) -> int:
    # A large trace is millions of objects and no garbage. Looking for some would take a third of the time.
    gc.set_threshold(1_000_000)
    trace = load(args.trace)
    page = args.output or trace.path.with_suffix(".html")
    try:
        if page.exists() and page.samefile(trace.path):
            raise UsageError(f"the page {page} would overwrite the trace; name another file with -o")
        page.write_text(trace.to_html(), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {page}: {error.strerror}; name another file with -o") from None
    print(f"Wrote {page}; open it in a browser: {page.absolute().as_uri()}")
    return 0
