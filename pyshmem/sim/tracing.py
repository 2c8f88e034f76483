"""Add to a simulated run's trace what only the simulator knows."""

from __future__ import annotations

from pyshmem.core.observer import COSTS
from pyshmem.sim.jobs import Job, Outcome
from pyshmem.sim.timelines import COMPUTE, TICKS, Timeline, critical_path
from pyshmem.trace.simulated import Compute, Landing, Prediction, Segment, annotate


def annotate_trace(job: Job, outcome: Outcome, replay: str) -> None:
    timelines: dict[int, Timeline] = {
        pe: reply.timeline for pe, reply in enumerate(outcome.replies) if reply and reply.timeline
    }
    landings = [
        Landing(pe, peer, issued / 1e9, landed / 1e9)
        for pe, timeline in timelines.items()
        for peer, issued, landed in timeline.landings
    ]
    prediction = None
    if job.network is not None:
        path = list(critical_path(list(timelines.values()))) if len(timelines) == job.n_pes else []
        segments = [
            Segment(pe, start / TICKS, end / TICKS, COSTS[kind], site, None if to_pe == pe else to_pe)
            for _, start, end, kind, pe, to_pe, site in reversed(path)
        ]
        computing = [
            Compute(pe, start / TICKS, end / TICKS, site)
            for timeline in timelines.values()
            for _, start, end, kind, pe, _, site in timeline.spans()
            if kind == COMPUTE
        ]
        prediction = Prediction(str(job.network), segments, computing)
    annotate(str(job.settings.trace), seed=job.seed, replay=replay, landings=landings, prediction=prediction)
