"""What a prediction says: the total, where the slowest PE's time went, the busiest link and the critical path."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pyshmem.core import sites
from pyshmem.core.observer import COSTS
from pyshmem.core.sites import Site
from pyshmem.sim.links import link_name
from pyshmem.sim.networks import Network, format_seconds
from pyshmem.sim.timelines import TICKS, Timeline, critical_path, slowest_of

MOST_LINES = 8
SPENT_ON = ("on latency", "on bandwidth", "computing", "waiting")


class Prediction:
    """Modelled times, in seconds. It prints as a short report."""

    def __init__(self, network: Network, results: list[Any], timelines: Sequence[Timeline]) -> None:
        self.network, self.results = network, results
        self.slowest_pe = slowest_of(timelines)
        self.seconds = timelines[self.slowest_pe].end / TICKS
        self.spent = {kind: ticks / TICKS for kind, ticks in zip(COSTS, timelines[self.slowest_pe].spent, strict=True)}
        """The slowest PE's time: latency, bandwidth, compute and wait."""
        loads: Counter[int] = Counter()
        for timeline in timelines:
            loads.update(timeline.link_loads)
        word, ticks = max(sorted(loads.items()), key=lambda load: load[1], default=(0, 0))
        self.busiest_link = (link_name(word), ticks / TICKS) if ticks else None
        """Its name, and for how long it was held."""
        by_line: Counter[Site] = Counter()
        for span in critical_path(timelines):
            by_line[span.site] += span.end - span.start
        self.critical_lines = [(site, ticks / TICKS) for site, ticks in by_line.most_common()]
        """The file and number of each line on the critical path, with its cost; the costliest first."""

    def share(self, seconds: float) -> str:
        return f"{format_seconds(seconds):>9} {seconds / self.seconds if self.seconds else 0:4.0%}"

    def __repr__(self) -> str:
        lines = [
            f"Predicted time: {format_seconds(self.seconds)}. This is a model, not a measurement.",
            f"Network: {self.network}",
        ]
        lines.append(f"The slowest PE, PE {self.slowest_pe}, spends")
        lines += [f"  {self.share(self.spent[kind])}  {words}" for kind, words in zip(COSTS, SPENT_ON, strict=True)]
        if self.busiest_link:
            name, seconds = self.busiest_link
            lines += ["The busiest link is held for", f"  {self.share(seconds)}  {name}"]
        if self.critical_lines:
            lines.append("The critical path, by source line")
            lines += [
                f"  {self.share(seconds)}  {sites.quote(*site)}" for site, seconds in self.critical_lines[:MOST_LINES]
            ]
        if rest := self.critical_lines[MOST_LINES:]:
            lines.append(f"  {self.share(sum(seconds for _, seconds in rest))}  {len(rest)} more")
        return "\n".join(lines)
