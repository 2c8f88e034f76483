"""``Layout`` against plain lists."""

import pickle
import random

import numpy as np
import pytest

from pyshmem.errors import UsageError
from pyshmem.teams import MAX_PES, Layout


def position(pes, pe):
    return pes.index(pe) if pe in pes else -1


def random_child(rng, team, pes):
    """One random split of a layout, and the same split of the list of its members."""
    kind = rng.choice(["strided", "strided", "2d", "colour"])
    if kind == "strided":
        start, stride = rng.randrange(len(pes)), rng.choice([-7, -2, -1, 1, 2, 3])
        fitting = pes[start::stride]
        size = rng.choice([None, rng.randint(1, len(fitting))])
        with pytest.raises(UsageError, match=f"at most {len(fitting)}$"):
            team.split_strided(start, stride, len(fitting) + 1)
        return team.split_strided(start, stride, size), fitting[:size]
    if kind == "2d":
        width = rng.randint(1, int(len(pes) ** 0.5) + 2)
        rows = [pes[first : first + width] for first in range(0, len(pes), width)]
        columns = [[row[x] for row in rows if x < len(row)] for x in range(len(rows[0]))]
        made, expected = sum(team.split_2d(width), []), rows + columns
    else:
        colors = [0, *rng.choices([None, 0, 1, -5], k=len(pes) - 1)]
        keys = rng.choices(range(-3, 4), k=len(pes))
        ranked = sorted(zip(keys, range(len(pes)), pes, colors, strict=True))
        by_color = team.split(colors, keys)
        assert set(by_color) == set(colors) - {None}
        made = list(by_color.values())
        expected = [[pe for _, _, pe, color in ranked if color == wanted] for wanted in by_color]
    assert [list(child.pes) for child in made] == expected
    return rng.choice(list(zip(made, expected, strict=True)))


def check_tables(team, pes):
    assert (list(team.pes), team.size, len(team)) == (pes, len(pes), len(pes))
    table = np.full(2 * MAX_PES, -1)
    for number, pe in enumerate(pes):
        table[number], table[MAX_PES + pe] = pe, number
    assert team.pe_mapping.dtype == np.int32
    assert np.array_equal(team.pe_mapping, table)
    steps = set(np.diff(pes).tolist()) or {1}
    assert (team.start, team.stride) == ((pes[0], *steps) if len(steps) == 1 else (-1, 0))


@pytest.mark.parametrize("n", [1, 2, 3, 7, 12, 61, 1000, MAX_PES - 1, MAX_PES])
def test_random_nested_splits(n):
    rng = random.Random(n)
    for _ in range(4 if n > 1000 else 12):
        chain = [(Layout.world(n), list(range(n)))]
        for _ in range(4):
            team, pes = random_child(rng, *chain[-1])
            check_tables(team, pes)
            chain.append((team, pes))
        for _ in range(20):
            (source, source_pes), (target, target_pes) = rng.choices(chain, k=2)
            number = rng.randint(-1, len(source_pes))
            expected = position(target_pes, source_pes[number]) if 0 <= number < len(source_pes) else -1
            assert source.translate(number, target) == expected
            pe = rng.choice(source_pes)
            view = source.at(pe)
            assert (view.my_pe(), view.n_pes(), view.translate_pe()) == (source_pes.index(pe), len(source_pes), pe)
            assert bool(target.at(pe)) == (pe in target_pes)
            assert view.translate_pe(number, target.at(pe)) == (expected if pe in target_pes else -1)


@pytest.mark.parametrize(("n", "width"), [(1, 1), (7, 3), (7, 9), (MAX_PES, 100)])
def test_a_layout_function_runs_for_every_pe(n, width):
    def layout(world):
        row, column = world.split_2d(width)
        leaders = row.split_strided(0, 2)
        return row.my_pe(), column.my_pe(), column.translate_pe(0), leaders.my_pe() if leaders else None

    world = Layout.world(n)
    places = [divmod(pe, width) for pe in range(n)]
    assert [layout(world.at(pe)) for pe in range(n)] == [(x, y, x, None if x % 2 else x // 2) for y, x in places]


def test_strides_count_in_the_parent():
    world = Layout.world(6)
    inner = world.split_strided(0, 2, 3).split_strided(0, 2, 2)
    assert (inner.pes, inner.translate(1, world), world.translate(2, inner)) == ((0, 4), 4, -1)
    assert Layout.world(8).split_strided(1, 2, 4).split_strided(0, 1, 2).pes == (1, 3)
    assert Layout.world(4).split_strided(3, -1, 4).split_strided(0, 2, 2).pes == (3, 1)


@pytest.mark.parametrize("stride", [0, 99, -99, 10**30])
def test_a_team_of_one_takes_any_stride(stride):
    team = Layout.world(4).split_strided(2, stride, 1)
    check_tables(team, [2])
    assert team.split_2d(1) == ([team], [team])


@pytest.mark.parametrize(
    ("n", "split", "message"),
    [
        (4, (2, 0, 3), "repeats PE 2"),
        (8, (1, -1, 3), "ends at PE -1"),
        (8, (3, 3, 3), "ends at PE 9"),
        (8, (-1, 1, 1), "start=-1"),
        (8, (8, -1, 1), "start=8"),
        (8, (0, 1, 0), "size=0"),
    ],
)
def test_nothing_wraps(n, split, message):
    world = Layout.world(n)
    for team in (world, *map(world.at, range(n))):
        with pytest.raises(UsageError, match=message):
            team.split_strided(*split)


def test_a_split_may_not_run_past_its_parent():
    with pytest.raises(UsageError, match="PEs 0 to 3"):
        Layout.world(8).split_strided(0, 1, 4).split_strided(2, 1, 4)


def test_ragged_and_oversized_grids():
    world = Layout.world(7)
    rows, columns = world.split_2d(3)
    assert (rows[-1].pes, [column.size for column in columns]) == ((6,), [3, 2, 2])
    assert world.split_2d(9) == world.split_2d(7)
    with pytest.raises(UsageError, match="xrange=0"):
        world.split_2d(0)


def test_a_pe_left_out_holds_an_invalid_team():
    world = Layout.world(4).at(1)
    with world.split_strided(1, 2) as destroyed:
        assert destroyed.pes == (1, 3)
    for team in (world.split_strided(0, 2), destroyed):
        assert not any([team, team.split_strided(), *team.split_2d(2)])
        assert team.translate_pe(0) == world.translate_pe(0, team) == -1
        for query in (team.my_pe, team.n_pes):
            with pytest.raises(UsageError, match="PE 1.*invalid"):
                query()


def test_layouts_are_values():
    world = Layout.world(6)
    evens = world.split_strided(np.int64(0), np.int32(2))
    assert len({evens, world.split([0, 1] * 3)[0], world.split_2d(2)[1][0], pickle.loads(pickle.dumps(evens))}) == 1
    assert evens != world.split_strided(4, -2)
    assert not evens.pe_mapping.flags.writeable
    with pytest.raises(AttributeError):
        evens.pes = ()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda world: Layout.world(0), UsageError, "1 to 16384"),
        (lambda world: Layout.world(MAX_PES + 1), UsageError, "1 to 16384"),
        (lambda world: world.at(4), UsageError, "PEs 0 to 3"),
        (lambda world: world.split([0, 1]), UsageError, "all 4 members"),
        (lambda world: world.split([0] * 4, [1]), UsageError, "1 keys"),
        (lambda world: world.split("abab"), TypeError, "color"),
        (lambda world: world.split_2d(4 / 2), TypeError, "xrange"),
        (lambda world: world.translate(0, world.at(0)), TypeError, "Layout"),
        (lambda world: world.at(0).translate_pe(0, world), TypeError, "Layout.at"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(Layout.world(4))
