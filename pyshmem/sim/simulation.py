"""A program and its settings, ready to be run under any seed; and what its caller is told of a failure."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import Any

from pyshmem.bounds import as_integer, job_size
from pyshmem.errors import PeerFailedError, UsageError
from pyshmem.runtime.settings import Settings, as_variables
from pyshmem.sim import client, imports, last_steps
from pyshmem.sim.jobs import Function, Job, Outcome, Script
from pyshmem.sim.networks import Network
from pyshmem.tasks import pickling


def describe_job(
    program: Function | Script,
    modules: Sequence[str],
    caller: str,
    n_pes: int,
    pes_per_node: int | None,
    network: Network | None,
    **options: object,
) -> Job:
    """``options`` are fields of ``Settings``. None and False leave one to its environment variable."""
    n_pes = job_size(n_pes, caller)
    if network is not None:
        if pes_per_node not in (None, network.pes_per_node):
            raise UsageError(f"{caller}: the network has {network.pes_per_node} PEs a node; change that in the network")
        pes_per_node = network.pes_per_node
    if (pes_per_node := n_pes if pes_per_node is None else as_integer(pes_per_node, caller, "pes_per_node")) < 1:
        raise UsageError(f"{caller}: pes_per_node={pes_per_node} is out of range; a node has at least 1 PE")
    settings = Settings.read({**os.environ, **as_variables(options)})._replace(delay=None, nodes=None)
    if settings.trace:
        from pyshmem.trace import store

        # The PEs would refuse it too, but afterwards this process adds to whatever file is there.
        store.usable(settings.trace, 0)
    return Job(program, tuple(modules), n_pes, min(pes_per_node, n_pes), settings, os.getcwd(), network=network)


def is_short(value: object) -> bool:
    """Whether an argument is worth writing out in a replay."""
    if isinstance(value, int):
        return value.bit_length() < 128
    return isinstance(value, float | str | None) and len(repr(value)) < 40


class Simulation:
    job: Job
    relays: bool

    def replay(self, seed: int | None, timeout: float | None = None) -> str:
        """What to type to have the same run again."""
        raise NotImplementedError

    def execute(self, seed: int | None, silent: bool = False) -> Outcome:
        job = self.job._replace(seed=seed, silent=silent)
        outcome = client.execute(job, self.relays)
        if job.settings.trace and any(outcome.replies) and os.path.exists(job.settings.trace):
            from pyshmem.sim.tracing import annotate_trace

            annotate_trace(job, outcome, self.replay(seed))
        return outcome

    def postscript(self, seed: int | None, outcome: Outcome) -> str:
        steps = f"The last steps, oldest first:\n{last_steps.describe(outcome.steps)}\n" if outcome.steps else ""
        schedule = "The simulator's default schedule" if seed is None else f"Seed {seed}"
        replay = self.replay(seed, self.job.settings.timeout if outcome.timed_out else None)
        return f"{steps}{schedule} gave this. To replay it: {replay}"


class FunctionSimulation(Simulation):
    relays = True

    def __init__(
        self,
        caller: str,
        fn: Callable[..., Any],
        n_pes: int,
        args: Sequence[Any],
        pes_per_node: int | None = None,
        network: Network | None = None,
        **options: object,
    ) -> None:
        task, self.classes, modules = pickling.pack_task(fn, args, caller)
        program = Function(task, caller, tuple(modules))
        shared = imports.installed(modules, sys.path)
        self.job = describe_job(program, shared, caller, n_pes, pes_per_node, network, **options)
        name = getattr(fn, "__name__", "fn")
        shown = [repr(arg) for arg in args if is_short(arg)]
        self.call = [
            name if name.isidentifier() else "fn",
            str(self.job.n_pes),
            *(shown if len(shown) == len(args) else ["*args"]),
        ]

    def replay(self, seed: int | None, timeout: float | None = None) -> str:
        job, words = self.job, list(self.call)
        if job.network is not None:
            words += [f"network=sim.{job.network!r}", *[f"timeout={timeout}"] * bool(timeout)]
            return f"sim.predict({', '.join(words)})"
        options = {"seed": seed, "check": job.settings.check or None, "target": job.settings.target, "timeout": timeout}
        options["pes_per_node"] = job.pes_per_node if job.pes_per_node < job.n_pes else None
        words += [f"{name}={value!r}" for name, value in options.items() if value is not None]
        return f"sim.run({', '.join(words)})"

    def results(self, seed: int | None, outcome: Outcome) -> list[Any]:
        """Or the run's failure, raised."""
        __tracebackhide__ = True
        error = (
            outcome.failure.error(self.classes) if isinstance(outcome.failure, pickling.Failure) else outcome.failure
        )
        if error is None and any(reply is None or reply.result is None or reply.status for reply in outcome.replies):
            status = max(reply.status for reply in outcome.replies if reply)
            error = PeerFailedError(f"the job ended with status {status} before every PE had returned")
        if error is None:
            return [
                pickling.ReplyUnpickler(reply.result, self.classes).load()
                for reply in outcome.replies
                if reply and reply.result
            ]
        if outcome.replies:
            vars(error).update(seed=seed, steps=outcome.steps)
            vars(error).setdefault("pe", None)
            error.add_note(self.postscript(seed, outcome))
        raise error


class ScriptSimulation(Simulation):
    relays = False

    def __init__(
        self, argv: Sequence[str], n_pes: int, pes_per_node: int | None, network: str | None, **options: object
    ) -> None:
        self.argv, self.network = argv, network
        is_module = argv[0] == "-m"
        script = Script(tuple(argv), os.getcwd() if is_module else os.path.dirname(os.path.realpath(argv[0])))
        wanted = argv[1:2] if is_module else imports.imports_of(argv[0])
        modules = imports.installed(wanted, [script.folder, *sys.path[1:]])
        model = None if network is None else Network.of(network)
        self.job = describe_job(script, modules, "sim", n_pes, pes_per_node, model, **options)

    def replay(self, seed: int | None, timeout: float | None = None) -> str:
        job = self.job
        options = {"--seed": seed, "--network": self.network, "--target": job.settings.target, "--timeout": timeout}
        options["--pes-per-node"] = job.pes_per_node if job.pes_per_node < job.n_pes and not job.network else None
        words = [str(word) for option, value in options.items() if value is not None for word in (option, value)]
        return shlex.join(
            ["pyshmem", "sim", "-n", str(job.n_pes), *words, *["--check"] * job.settings.check, *self.argv]
        )

    @staticmethod
    def status(outcome: Outcome) -> int:
        return max([reply.status for reply in outcome.replies if reply] + [int(outcome.failure is not None)])
