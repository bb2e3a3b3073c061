"""Planning across statements changes no result. Set EXPLORER_TEST_EXAMPLES to try more programs."""

import random
import re
from unittest import mock

import pytest
from differential import EXAMPLES, agrees, on_tiny_target, same_as_stepwise
from programs import Knots, Wholes

import explorer
from explorer.runtime.launch import sparse_results
from explorer.runtime.machine import tape
from explorer.runtime.program import inlining, lifetimes, nests

PASSES = {
    "liveness": "not computed, since",
    "inlining": "is computed inside it",
    "fusion": "fused with",
    "in place": "over its old values",
    "hoisting": "first turn alone",
    "shared pattern": "the pattern of",
    "late": "when it is reached",
}
SEEDS = range(max(EXAMPLES // 6, 20))


@pytest.mark.broad
@pytest.mark.parametrize("seed", SEEDS)
def test_a_whole_program_gives_what_its_statements_give_one_by_one(seed):
    case = Wholes(random.Random(seed)).case()
    same_as_stepwise(case, tiny=seed % 2)


@pytest.mark.parametrize("seed", SEEDS[::2])
@pytest.mark.slow
def test_turns_with_mixed_dtypes_agree_with_numpy(seed):
    case = Wholes(random.Random(-seed), mixed=True).case()
    assert agrees(case, on_tiny_target) if seed % 4 else agrees(case)


@pytest.mark.broad
@pytest.mark.parametrize("seed", SEEDS)
def test_deep_loops_give_what_their_statements_give_one_by_one(seed):
    case = Knots.settled(random.Random(seed))
    same_as_stepwise(case, tiny=seed % 2)
    assert seed % 4 or agrees(case)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS[::2])
def test_small_arrays_that_are_handled_as_large_ones(seed, monkeypatch):
    """They lie outside the arena, are made late and freed early, and their sums move."""
    case, size = Wholes(random.Random(f"large {seed}")).case(), lifetimes._size
    case.stepwise = mock.Mock(return_value=case.stepwise())
    monkeypatch.setattr(lifetimes, "_size", lambda cell: size(cell) * (cell.initial is None))
    for module, name in (tape, "_SMALL"), (lifetimes, "_LARGE"), (nests, "_PAGES"), (inlining, "LARGE"):
        monkeypatch.setattr(module, name, 16 if module is tape else 24)
    monkeypatch.setattr(sparse_results, "_BRIEF", 2**21 * (seed % 3))
    same_as_stepwise(case, tiny=seed % 4)


def test_the_programs_reach_every_pass():
    cases = [Wholes(random.Random(seed)).case() for seed in range(0, 20, 2)]
    plans = "\n".join(explorer.compile(case.source, **case.names).plan for case in cases)
    assert [name for name, sign in PASSES.items() if not re.search(sign, plans)] == []
