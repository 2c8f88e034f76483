"""``pyshmem learn``: list the lessons, hand out an exercise, check it, or show the solution."""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import os
import re
import shlex
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from pyshmem.core.wording import counted
from pyshmem.errors import ShmemError, UsageError
from pyshmem.launch.course.folder import OURS, Course, Lesson, read_course

if TYPE_CHECKING:
    from pyshmem.launch.course.checking import Grader
    from pyshmem.launch.course.verdicts import Verdict

DESCRIPTION = """\
Learn SHMEM by mending small programs. Each lesson is a page to read and an
exercise that starts out wrong."""

EPILOG = """\
examples:
  pyshmem learn                list the lessons
  pyshmem learn 1              read lesson 1, and copy its exercise here
  pyshmem learn 1 --check      see what is still wrong with your copy
  pyshmem learn 1 --solution   show the solution
  pyshmem learn 2 --course labs --check --file ada/ring.py --json
                               grade one submission to a course of your own"""

PAGE_WIDTH = 88
# The terminal's own colours, so that code is legible on any background.
THEME = "ansi_light"
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description, parser.epilog = DESCRIPTION, EPILOG
    parser.add_argument("lesson", nargs="?", metavar="N", help="the lesson's number")
    parser.add_argument("--course", metavar="DIR", help="take the lessons from this folder")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--check", action="store_true", help="run your copy, and say what is still wrong")
    action.add_argument("--solution", action="store_true", help="show the solution")
    parser.add_argument("--file", metavar="FILE", help="check this file, and not the copy in this folder")
    parser.add_argument("--replay", metavar="PES:SEED", help="check one schedule, and show what the program prints")
    parser.add_argument("--json", action="store_true", help="check, and print the verdict as JSON")


def main(args: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The pictures have characters that not every encoding has.
        sys.stdout.reconfigure(errors="replace")
    checks = args.check or args.json or args.file is not None or args.replay is not None
    if checks and args.solution:
        raise UsageError("--file, --replay and --json are for a check, so they do not go with --solution")
    course = read_course(OURS if args.course is None else Path(os.path.expanduser(args.course.strip())))
    command = Command(course, args)
    if args.lesson is None and not (checks or args.solution):
        command.list_lessons()
        return 0
    number = lesson_number(course, args.lesson)
    if checks:
        return 0 if command.check(number) else 1
    if args.solution:
        command.show_solution(number)
    else:
        command.start(number)
    return 0


def lesson_number(course: Course, word: str | None) -> int:
    numbers = {str(number): number for number in course.lessons}
    if (number := numbers.get((word or "").strip().lstrip("0"))) is None:
        problem = "say which lesson" if word is None else f"there is no lesson {word!r}"
        raise UsageError(f"{problem}; give a number from 1 to {len(numbers)}. With no number, the lessons are listed")
    return number


def replay_of(lesson: Lesson, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*:\s*(\d{1,18})\s*", text)
    if match is None or int(match[1]) not in lesson.pes:
        counts = ", ".join(map(str, lesson.pes))
        raise UsageError(f"--replay {text!r} is not valid; give PES:SEED, such as {lesson.pes[0]}:0, on {counts} PEs")
    return int(match[1]), int(match[2])


def grader_of(lesson: Lesson) -> Grader:
    """Imported here, so that our own pages come up without waiting for NumPy and the simulator."""
    from pyshmem.launch.course.checking import Grader

    return Grader(lesson)


def as_text(text: str) -> str:
    """A terminal would obey an escape sequence in a student's message."""
    return CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def hand_out(lesson: Lesson) -> str:
    try:
        with open(lesson.file_name, "x", encoding="utf-8") as file:
            file.write(lesson.exercise)
    except FileExistsError:
        return f"{lesson.file_name} is here already, and was left as it is. To start afresh, rename it first."
    except OSError as error:
        raise ShmemError(
            f"cannot write {lesson.file_name} in this folder: {error.strerror}; go to a folder that you can write in"
        ) from None
    return f"The exercise is now in {lesson.file_name}."


class Command:
    def __init__(self, course: Course, args: argparse.Namespace) -> None:
        self.course, self.args = course, args
        self.console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)

    def say(self, text: str, style: str | None = None) -> None:
        self.console.print(as_text(text), style=style)

    def show_markdown(self, text: str) -> None:
        from rich.markdown import Markdown

        self.console.print(Markdown(as_text(text), THEME), width=min(self.console.width, PAGE_WIDTH), soft_wrap=False)

    def to_type(self, number: int, *words: str) -> str:
        course = [] if self.args.course is None else ["--course", self.args.course]
        return shlex.join(["pyshmem", "learn", str(number), *course, *words])

    def list_lessons(self) -> None:
        lessons = self.course.lessons
        if self.args.course is not None:
            # So that listing a course is also the way to find its faults.
            for lesson in lessons.values():
                grader_of(lesson)
        self.say(f"{self.course.introduction or DESCRIPTION}\n")
        width = max(len(lesson.title) for lesson in lessons.values())
        for number, lesson in lessons.items():
            yours = f"your copy: {lesson.file_name}" if os.path.exists(lesson.file_name) else ""
            self.say(f"  {number:2}  {lesson.title:{width}}  {yours}".rstrip())
        self.say(f"\nStart with `{self.to_type(1)}`, in a folder where you want the exercises.")

    def start(self, number: int) -> None:
        lesson = self.course.lessons[number]
        # The copy comes first, as a pager may be closed early. The page is worth reading even if the copy fails.
        try:
            news = hand_out(lesson)
        finally:
            self.show_markdown(f"# Lesson {number}: {lesson.title}{lesson.page}")
        self.say(f"\n{news}", "bold")
        if "__main__" in lesson.exercise:
            self.say(f"  run it:     pyshmem run -n 4 {lesson.file_name}")
        self.say(f"  check it:   {self.to_type(number, '--check')}")
        if lesson.solution:
            self.say(f"  see ours:   {self.to_type(number, '--solution')}")

    def show_solution(self, number: int) -> None:
        from rich.syntax import Syntax

        if (solution := self.course.lessons[number].solution) is None:
            raise UsageError(f"lesson {number} comes without a solution")
        self.console.print(Syntax("", "python", theme=THEME).highlight(as_text(solution)), end="")

    def check(self, number: int) -> bool:
        lesson, args = self.course.lessons[number], self.args
        file = lesson.file_name if args.file is None else args.file
        replay = None if args.replay is None else replay_of(lesson, args.replay)
        grader = grader_of(lesson)
        if args.json:
            with contextlib.redirect_stdout(sys.stderr):
                verdict = grader.check(file, replay)
            facts = {"lesson": number, "name": lesson.name, "file": file, "passed": verdict.passed}
            print(json.dumps({**facts, **verdict._asdict(), "replay": self.replay_command(number, verdict)}))
            return verdict.passed
        if os.path.exists(file):
            self.say(f"Checking {file} in the simulator, with the race checker.")
        verdict = grader.check(file, replay, self.show_progress)
        if verdict.kind == "unreadable":
            advice = f"go to the folder that has it, or get the exercise with `{self.to_type(number)}`"
            raise UsageError(as_text(f"{verdict.message}; {advice}"))
        if not verdict.passed:
            self.show_failure(number, file, verdict)
        elif replay:
            self.say("That was one schedule. Leave out --replay to check them all.")
        else:
            is_last = number + 1 not in self.course.lessons
            onward = "That was the last one." if is_last else f"Next: {self.to_type(number + 1)}"
            self.say(f"Lesson {number} is solved. {onward}", "bold green")
        return verdict.passed

    def replay_command(self, number: int, verdict: Verdict) -> str | None:
        if verdict.seed is None:
            return None
        file = [] if self.args.file is None else [f"--file={self.args.file}"]
        return self.to_type(number, *file, "--replay", f"{verdict.n_pes}:{verdict.seed}")

    def show_progress(self, n_pes: int, verdict: Verdict) -> None:
        from pyshmem.sim.networks import format_seconds

        time = "" if verdict.seconds is None else f", and {format_seconds(verdict.seconds)} is within the budget"
        self.say(f"On {counted(n_pes, 'PE')}: right in {counted(verdict.schedules, 'schedule')}{time}", "green")

    def show_failure(self, number: int, file: str, verdict: Verdict) -> None:
        if verdict.n_pes is None:
            self.say(f"{file} was not run", "bold red")
        else:
            schedule = "" if verdict.seed is None else f", in the schedule of seed {verdict.seed}"
            self.say(f"On {counted(verdict.n_pes, 'PE')}: not right yet{schedule}", "bold red")
        self.say(f"\n{textwrap.indent(as_text(verdict.message).rstrip(), '  ')}\n")
        if verdict.n_pes is not None and (hint := self.course.lessons[number].hint):
            self.show_markdown(f"**Hint:** {hint}")
        if (command := self.replay_command(number, verdict)) and self.args.replay is None:
            self.say(f"\nTo replay it, and see what it prints: {command}")
