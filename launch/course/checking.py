"""Run a student's file in the simulator, under many schedules, and say what is wrong with it."""

from __future__ import annotations

import ast
import linecache
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable

from pyshmem.errors import UsageError
from pyshmem.launch.course.cases import Cases, brief
from pyshmem.launch.course.folder import CourseError, Lesson
from pyshmem.launch.course.forbidden import Rules, breach_in_source, breach_in_traffic
from pyshmem.launch.course.results import plain
from pyshmem.launch.course.student_program import Task, run_on_pe
from pyshmem.launch.course.verdicts import Verdict, failed, verdict_on
from pyshmem.runtime.settings import Settings
from pyshmem.sim import imports
from pyshmem.sim.networks import Network, format_seconds, parse_figure
from pyshmem.sim.prediction import Prediction
from pyshmem.sim.simulation import FunctionSimulation

LARGEST_FILE = 1 << 20
MOST_CALLS_SHOWN = 8
DEPENDS_ON_SCHEDULE = "Other schedules passed, so this depends on the order in which the PEs' steps happen."
NO_BARRIER_HERE = "This lesson forbids barriers, so take one of the other ways."


class Grader:
    """Checks files against one lesson. Making it finds what is wrong with the lesson itself."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson, self.rules, self.cases = lesson, Rules.of(lesson), Cases(lesson)
        self.inputs = {n_pes: self.cases.inputs(n_pes) for n_pes in lesson.pes}
        self.judges = {n_pes: self.cases.judge(inputs) for n_pes, inputs in self.inputs.items()}
        for program in filter(None, (lesson.exercise, lesson.solution)):
            try:
                ast.parse(program)
            except SyntaxError as error:
                which = "exercise" if program == lesson.exercise else "solution"
                fault = f"the {which} is not valid Python: {error.msg}, at {(error.text or '').strip()!r}"
                raise CourseError(lesson.folder / lesson.file_name, fault) from None
        try:
            self.budget = parse_figure("latency", lesson.budget) if lesson.budget else float("inf")
        except UsageError:
            self.budget = 0
        if self.budget <= 0:
            raise lesson.fault(f'budget = {lesson.budget!r} is not valid; give a time above 0, such as "80us"')
        try:
            self.network = Network.of(lesson.network) if lesson.network else None
        except UsageError as error:
            raise lesson.fault(str(error)) from None

    def plan(self) -> dict[int, range]:
        """The seeds for each PE count. The first count gets most, and the others a tenth as many."""
        first, schedules = self.lesson.pes[0], self.lesson.schedules
        return {n_pes: range(schedules if n_pes == first else -(-schedules // 10)) for n_pes in self.lesson.pes}

    def check(
        self, file: str, replay: tuple[int, int] | None = None, progress: Callable[[int, Verdict], None] | None = None
    ) -> Verdict:
        """``replay`` is a PE count and a seed: only that schedule is run, and what the program prints is shown."""
        try:
            with open(file, "rb") as opened:
                source = opened.read(LARGEST_FILE + 1)
        except OSError as error:
            return Verdict("unreadable", f"cannot read {file}: {error.strerror}")
        linecache.checkcache(file)
        if refusal := self.read_source(file, source):
            return refusal
        plan = {replay[0]: range(replay[1], replay[1] + 1)} if replay else self.plan()
        schedules, times = 0, []
        with tempfile.TemporaryDirectory(prefix="pyshmem-learn-") as cache:
            for n_pes, seeds in plan.items():
                task = Task(file, source, self.lesson.function, self.inputs[n_pes], self.rules, cache, bool(replay))
                verdict = self.explore(task, seeds)
                if verdict.passed and self.network and not replay:
                    verdict = self.run(self.simulation(task, self.network), task, None)._replace(schedules=len(seeds))
                schedules += verdict.schedules
                times += [] if verdict.seconds is None else [verdict.seconds]
                if not verdict.passed:
                    verdict = verdict._replace(n_pes=n_pes)
                    break
                if progress:
                    progress(n_pes, verdict)
        return verdict._replace(schedules=schedules, seconds=max(times, default=None))

    def read_source(self, file: str, source: bytes) -> Verdict | None:
        """What is wrong with the file before it is run, if anything. As bytes, it is decoded just as Python would."""
        if len(source) > LARGEST_FILE:
            return Verdict("syntax", f"{file} is larger than 1 MiB, which is too large for an exercise.")
        try:
            with warnings.catch_warnings(action="ignore"):
                compile(source, file, "exec", dont_inherit=True)
                tree = ast.parse(source, file)
            breach = breach_in_source(self.rules, tree, file)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            is_utf8 = source.decode(errors="ignore").encode() == source and b"\0" not in source
            text = "".join(traceback.format_exception_only(error)) + ("" if is_utf8 else "Save the file as UTF-8.")
            return failed("syntax", text.rstrip(), file)
        return breach and failed("forbidden", str(breach), file)

    def simulation(self, task: Task, network: Network | None = None) -> FunctionSimulation:
        # The nodes are the same in every run, so that ptr reaches the same PEs.
        pes_per_node = self.network.pes_per_node if self.network else None
        try:
            simulation = FunctionSimulation("the check", run_on_pe, len(task.inputs), [task], pes_per_node, network)
        except TypeError as error:
            raise CourseError(self.cases.file, f"inputs: {error}") from None
        modules = imports.installed(imports.imports_of(task.file), sys.path)
        # No PYSHMEM_ variable has a say, so the verdict is the same in every shell.
        settings = Settings(check=network is None, timeout=self.lesson.timeout)
        simulation.job = simulation.job._replace(modules=simulation.job.modules + modules, settings=settings)
        return simulation

    def explore(self, task: Task, seeds: range) -> Verdict:
        simulation = self.simulation(task)
        for count, seed in enumerate(seeds, 1):
            if not (verdict := self.run(simulation, task, seed)).passed:
                if count > 1:
                    verdict = verdict._replace(message=f"{verdict.message}\n\n{DEPENDS_ON_SCHEDULE}")
                return verdict._replace(seed=seed, schedules=count)
        return Verdict("passed", schedules=len(seeds))

    def run(self, simulation: FunctionSimulation, task: Task, seed: int | None) -> Verdict:
        outcome = simulation.execute(seed, silent=not task.shows_output)
        try:
            replies = simulation.results(seed, outcome)
        except BaseException as error:
            # A job that could not start, for want of memory say, is no fault of the student's.
            if not outcome.replies or isinstance(error, KeyboardInterrupt):
                raise
            verdict = verdict_on(error, task.file)
            if verdict.kind == "race" and self.rules.no_barriers and "barrier_all()" in verdict.message:
                return verdict._replace(message=f"{verdict.message}\n\n{NO_BARRIER_HERE}")
            return verdict
        if breach := breach_in_traffic([traffic for _, traffic in replies]):
            return failed("forbidden", str(breach), task.file)
        results = [result for result, _ in replies]
        if faults := self.judges[len(results)](results):
            calls = [
                f"  PE {pe} ran {task.function}({', '.join(brief.repr(plain(item)) for item in given)})"
                for pe, given in enumerate(task.inputs[:MOST_CALLS_SHOWN])
            ]
            return failed("wrong_result", "\n".join(["The result is wrong.", *calls, *faults]), task.file)
        if (network := simulation.job.network) is None:
            return Verdict("passed")
        prediction = Prediction(network, results, outcome.timelines())
        verdict = Verdict("passed")
        if prediction.seconds > self.budget:
            text = f"The result is right, but it takes longer than the budget of {format_seconds(self.budget)}."
            verdict = failed("too_slow", f"{text}\n\n{prediction}", task.file)
        return verdict._replace(seconds=prediction.seconds)
