"""A lesson's cases: what each PE is given, and what is wrong with what it returns."""

from __future__ import annotations

import copy
import itertools
import random
import reprlib
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from pyshmem.core import wording
from pyshmem.launch.course.folder import CourseError, Lesson, read_text
from pyshmem.launch.course.results import is_plain, plain, same

MOST_FAULTS = 4

brief = reprlib.Repr()
brief.maxlist, brief.maxlevel, brief.maxother = 16, 3, 200


class Cases:
    """The functions of ``NAME_cases.py``. Whatever goes wrong in them is the course's fault."""

    def __init__(self, lesson: Lesson) -> None:
        self.file = lesson.cases_file
        self.names: dict[str, Any] = {"__name__": "__cases__", "__file__": str(self.file)}
        source = read_text(self.file)
        self.guarded(lambda: exec(compile(source, self.file, "exec", dont_inherit=True), self.names))
        if "inputs" not in self.names:
            raise CourseError(self.file, "it has no function inputs(n_pes, rng)")
        if ("answers" in self.names) == ("faults" in self.names):
            raise CourseError(self.file, "it must have either answers(inputs) or faults(inputs, results), and not both")

    def guarded(self, action: Callable[[], Any]) -> Any:
        try:
            # A print that the author has left in must not land in the JSON.
            with redirect_stdout(sys.stderr):
                return action()
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            places = [f"line {frame.lineno}: " for frame in frames if frame.filename == str(self.file)]
            raise CourseError(self.file, f"{''.join(places[-1:])}{wording.summary(error)}") from None

    def for_each_pe(self, function: str, n_pes: int, *arguments: Any) -> list[Any]:
        items = self.guarded(lambda: self.names[function](*arguments))
        if not isinstance(items, list | tuple | np.ndarray) or len(items) != n_pes:
            wanted = f"a list with one item for each PE, but for {n_pes} it returned {brief.repr(items)}"
            raise CourseError(self.file, f"{function} must return {wanted}")
        return list(items)

    def inputs(self, n_pes: int) -> list[tuple[Any, ...]]:
        """Each PE's arguments. They are seeded, so that the same mistake gets the same report."""
        inputs = self.for_each_pe("inputs", n_pes, n_pes, random.Random(n_pes))
        for given in inputs:
            if not isinstance(given, tuple):
                wanted = f"a tuple of arguments, such as (x,), and not {brief.repr(given)}"
                raise CourseError(self.file, f"inputs must give each PE {wanted}")
        return inputs

    def judge(self, inputs: Sequence[tuple[Any, ...]]) -> Callable[[list[Any]], list[str]]:
        """A function that lists the first few things that are wrong with the PEs' results."""
        if "faults" in self.names:
            return lambda results: self.guarded(lambda: first(self.names["faults"](copy.deepcopy(inputs), results)))
        answers = plain(self.for_each_pe("answers", len(inputs), copy.deepcopy(inputs)))
        if not is_plain(answers):
            raise CourseError(
                self.file, f"answers must be plain data, such as numbers and lists: {brief.repr(answers)}"
            )
        return lambda results: [
            f"PE {pe} returned {brief.repr(result)}, but the answer is {brief.repr(answer)}."
            for pe, (result, answer) in enumerate(zip(results, answers, strict=True))
            if not same(result, answer)
        ][:MOST_FAULTS]


def first(faults: Any) -> list[str]:
    if isinstance(faults, str):
        return [faults] if faults else []
    return [str(fault) for fault in itertools.islice(() if faults is None else faults, MOST_FAULTS)]
