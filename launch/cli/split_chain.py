"""Read a chain of splits, such as ``2d:4 strided:0,2``, and work out the teams that it makes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pyshmem.core import wording
from pyshmem.errors import UsageError
from pyshmem.teams import Layout

FORMS = {"2d": ("2d:XRANGE", 1), "strided": ("strided:START[,STRIDE[,SIZE]]", 3)}
MOST_TEAMS = 500_000


class Split(NamedTuple):
    kind: str
    numbers: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.kind}:{','.join(map(str, self.numbers))}"


class Team(NamedTuple):
    name: str
    kind: str
    pes: range


class Step(NamedTuple):
    title: str
    teams: list[Team]
    refused: list[tuple[Team, str]]


def _parse_split(text: str) -> Split:
    name, _, rest = text.partition(":")
    if (kind := name.lower()) not in FORMS:
        raise UsageError(f"{text!r} is not a split; write {' or '.join(form for form, _ in FORMS.values())}")
    form, most_numbers = FORMS[kind]
    words = rest.split(",") if rest else []
    if not 1 <= len(words) <= most_numbers:
        raise UsageError(f"{text!r} has {wording.counted(len(words), 'number')}; write {form}")
    try:
        return Split(kind, tuple(map(int, words)))
    except ValueError:
        raise UsageError(f"{text!r} needs whole numbers after the colon; write {form}") from None


def parse_chain(words: Sequence[str]) -> list[Split]:
    # The shell cuts "strided: 0, 2" into three words, and leaves a quoted chain as one.
    text = re.sub(r"\s*([:,])\s*", r"\1", " ".join(words))
    text = re.sub(rf",(?={'|'.join(FORMS)})", " ", text, flags=re.IGNORECASE)
    return [_parse_split(word) for word in text.split()]


def _children(split: Split, parent_size: int) -> list[tuple[str, str, slice]]:
    """The name, kind and members of each team that a split makes, in the numbering of a parent of this size."""
    parent = Layout.world(parent_size)
    if split.kind == "2d":
        axes = zip(("row", "col"), parent.split_2d(*split.numbers), strict=True)
        made = [(f"{kind}{index}", kind, team) for kind, teams in axes for index, team in enumerate(teams)]
    else:
        made = [("strided", "strided", parent.split_strided(*split.numbers))]
    children = []
    for name, kind, team in made:
        stop = team.start + team.stride * team.size
        children.append((name, kind, slice(team.start, stop if stop >= 0 else None, team.stride)))
    return children


def _apply(split: Split, parents: list[Team], room: int) -> Step:
    # Thousands of parents have only a few sizes between them, and a split depends on nothing else.
    sizes = Counter(len(parent.pes) for parent in parents)
    children, reasons = {}, {}
    for size in sizes:
        try:
            children[size] = _children(split, size)
        except UsageError as error:
            reasons[size] = str(error)
    refused = [(parent, reasons[len(parent.pes)]) for parent in parents if len(parent.pes) in reasons]
    if not children:
        parent, reason = refused[0]
        others = f", or to any other of the {len(parents)} teams before it" if len(parents) > 1 else ""
        raise UsageError(f"cannot apply {split} to {parent.name}{others}: {reason}")
    if sum(len(made) * sizes[size] for size, made in children.items()) > room:
        raise UsageError(f"at {split} the chain passes {MOST_TEAMS} teams; use fewer splits or fewer PEs")
    teams = [
        Team(name if parent.kind == "world" else f"{parent.name}.{name}", kind, parent.pes[members])
        for parent in parents
        for name, kind, members in children.get(len(parent.pes), ())
    ]
    return Step(str(split), teams, refused)


def apply_chain(n_pes: int, splits: list[Split]) -> list[Step]:
    steps = [Step("world", [Team("world", "world", range(n_pes))], [])]
    for split in splits:
        steps.append(_apply(split, steps[-1].teams, MOST_TEAMS - sum(len(step.teams) for step in steps)))
    return steps


def seen_by(pe: int, step: Step) -> Step:
    teams = [team for team in step.teams if pe in team.pes]
    return Step(step.title, teams, [(team, reason) for team, reason in step.refused if pe in team.pes])


def geometry(pes: range) -> dict[str, int]:
    """As ``Layout`` reports it: a team of one has stride 1."""
    return {"start": pes.start, "stride": pes.step if len(pes) > 1 else 1, "size": len(pes)}
