"""Brings every PE's log to PE 0, which analyses them."""

from __future__ import annotations

from typing import Any, NamedTuple

from pyshmem.check.analysis import Analysis
from pyshmem.check.events import Event, Race
from pyshmem.core.route import mpi_lock
from pyshmem.core.wait import until

ANALYST = 0


class Batch(NamedTuple):
    log: list[Event]
    horizon: int | None
    """The PE's later events all have higher stamps. None in its last batch before a settlement."""


def _awaited() -> str:
    # With a description the wait can be cut short, as it must be if a peer failed inside the collective.
    return "for the race checker to collect the logs"


class Shipping:
    """A failure can end ``ship`` on some PEs only, so ``settle`` takes in whatever is still on its way."""

    def __init__(self, pe: int, n_pes: int, comm: Any) -> None:
        self._pe = pe
        with mpi_lock:
            self._comm = comm.Dup()
        self._peers = [peer for peer in range(n_pes) if peer != ANALYST]
        self._analysis = Analysis(n_pes if pe == ANALYST else 0)
        self._arrived: list[Event] = []
        self._requests: list[Any] = []

    @property
    def races(self) -> list[Race]:
        """Those found since the last settlement. Only the analyst knows any."""
        return list(self._analysis.races.values())

    def ship(self, log: list[Event], horizon: int, call: str) -> None:
        """Every PE calls this together."""
        if self._pe != ANALYST:
            self._send(Batch(log, horizon))
            until(self._finished, _awaited, call)
            return
        self._arrived += log
        horizons = {ANALYST: horizon}

        def gathered() -> bool:
            for peer in self._peers:
                with mpi_lock:
                    if peer not in horizons and (message := self._comm.improbe(peer)):
                        batch, horizons[peer] = message.recv()
                        self._arrived += batch
            return len(horizons) > len(self._peers)

        until(gathered, _awaited, call)
        self._analyse(min(horizons.values()))

    def settle(self, log: list[Event], comm: Any) -> list[Race]:
        """Every PE calls this together, and gets all the races since the last time."""
        if self._pe == ANALYST:
            self._arrived += log
            for peer in self._peers:
                self._receive_rest(peer)
            self._analyse(None)
        else:
            self._send(Batch(log, None))
        # The others sleep through the analysis, where a blocking call would spin on the core that it needs.
        with mpi_lock:
            self._requests.append(comm.Ibarrier())
        until(self._finished, lambda: None, "finalize")
        with mpi_lock:
            races: list[Race] = comm.bcast(self.races, ANALYST)
        self._analysis.restart()
        return races

    def close(self) -> None:
        with mpi_lock:
            self._comm.Free()

    def _send(self, batch: Batch) -> None:
        with mpi_lock:
            self._requests.append(self._comm.isend(batch, ANALYST))

    def _finished(self) -> bool:
        with mpi_lock:
            self._requests = [request for request in self._requests if not request.Test()]
        return not self._requests

    def _receive_rest(self, peer: int) -> None:
        while True:
            with mpi_lock:
                batch, horizon = self._comm.recv(None, peer)
            self._arrived += batch
            if horizon is None:
                return

    def _analyse(self, horizon: int | None) -> None:
        log, self._arrived = self._arrived, []
        self._analysis.feed(log, horizon)
