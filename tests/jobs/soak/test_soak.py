"""``make soak`` sets SOAK_OPERATIONS for the long run; ``make test`` makes a short one."""

import os
from pathlib import Path

import pytest

HERE = Path(__file__).parent
OPERATIONS = int(os.environ.get("SOAK_OPERATIONS", 20_000))
SEED = int(os.environ.get("SOAK_SEED", 0))


def case(n_pes, share, quick=False, **settings):
    name = "-".join([f"{n_pes}pes", *(f"{key}={value}" for key, value in settings.items())])
    return pytest.param(n_pes, share, settings, id=name, marks=() if quick else pytest.mark.slow)


@pytest.mark.parametrize(
    ("n_pes", "share", "settings"),
    [
        case(3, 1, quick=True),
        case(1, 0.1),
        case(2, 0.2),
        case(7, 0.2),
        case(16, 0.1),
        case(3, 0.1, check=True),
        case(5, 0.1, delay=SEED),
        case(5, 0.1, nodes=3),
        case(4, 0.05, check=True, delay=SEED + 1, nodes=2),
    ],
)
def test_random_programs_agree_with_the_model(job, n_pes, share, settings):
    operations = int(OPERATIONS * share)
    done = job(n_pes, HERE / "programs.py", SEED + n_pes, operations, limit=120 + operations / 200, **settings)
    assert (done.returncode, done.stderr) == (0, "")
    assert int(done.stdout.split()[0]) >= operations
    print(done.stdout)


@pytest.mark.parametrize(
    ("n_pes", "share", "settings"), [case(1, 0.3, quick=True), case(3, 0.1), case(2, 0.01, nodes=2)]
)
def test_bad_arguments_are_refused_cleanly(job, n_pes, share, settings):
    calls = int(OPERATIONS * share)
    done = job(
        n_pes, HERE / "bad_arguments.py", SEED + n_pes, calls, limit=120 + calls / 200, heap_size="64M", **settings
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert int(done.stdout.split()[0]) > calls / 2
    print(done.stdout)
