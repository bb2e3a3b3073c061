"""A block plan passes only what the specifications allow, and each fix works when followed as printed."""

import ast
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

from explorer import block_plan

PAIR = r"(\(-?\d+, -?\d+\))"


def rules(plan):
    """Each verdict, under the rule's wording without its values."""
    return {rule.text.partition(" (")[0]: rule for rule in plan.requirements}


def broken(plan):
    return {name for name, rule in rules(plan).items() if not rule.holds}


def followed(fix, view, options):
    """What a reader would do. Only the layout matters, so a copy is an array that is never filled."""
    options = dict(options)
    for sentence in re.split(r"(?<=\.) (?=[A-Z])", fix):
        before = view.__array_interface__, dict(options), id(view)
        if match := re.search(r"pitch of (\d+) elements", sentence):
            height, width = view.shape
            if part := re.search(r"each to (\d+) x (\d+)", sentence):
                height, width = map(int, part.groups())
            if wider := re.search(r"view of (?:(\d+) row and )?(\d+) columns", sentence):
                height, width = int(wider[1] or height), int(wider[2])
            view = as_strided(np.zeros(1, view.dtype), (height, width), (int(match[1]) * view.itemsize, view.itemsize))
        if "ascontiguousarray" in sentence:
            view = np.ascontiguousarray(view)
        if "view.T" in sentence:
            view, options["transpose"] = view.T, "transpose=True" in sentence
        if match := re.search(r"view\.view\(np\.(\w+)\)", sentence):
            view = view.view(match[1])
        if match := re.search(r"(\d+) columns? earlier", sentence):
            owner, shift = view.base, int(match[1])
            row, column = divmod((view.ctypes.data - owner.ctypes.data) // view.itemsize, owner.shape[1])
            assert shift <= column
            view = as_strided(owner[row, column - shift :], (len(view), view.shape[1] + shift), view.strides)
        if match := re.search(r"Leave out (\w+)=True", sentence):
            options[match[1]] = False
        if match := re.search(r"(?:(\d+) rows high and )?(\d+) columns wide", sentence):
            options["tile"] = int(match[1] or options["tile"][0]), int(match[2])
        options |= {name: ast.literal_eval(pair) for name, pair in re.findall(rf"(tile|origin)={PAIR}", sentence)}
        assert sentence.startswith("Until") or before != (view.__array_interface__, options, id(view)), sentence
    return view, options


def assert_fixes_work(view, options):
    plan = block_plan(view, **options)
    for name in broken(plan):
        mended, changed = followed(rules(plan)[name].fix, view, options)
        assert broken(block_plan(mended, **changed)) <= broken(plan) - {name}, (plan, name)


@st.composite
def cases(draw):
    dtype = draw(st.sampled_from(["u1", "f2", "f4", "f4", "f8", "c16"]))
    owner = np.zeros((draw(st.integers(0, 9)), draw(st.sampled_from([0, 1, 3, 16, 18, 33, 64, 70, 128, 256]))), dtype)
    rows, columns = (
        slice(draw(st.sampled_from([None, None, 1, 4, 16])), draw(st.sampled_from([None, None, -1, 17])), step)
        for step in (draw(st.sampled_from([1, 1, 1, 2, 3, -1])), draw(st.sampled_from([1, 1, 1, 1, 2, -1])))
    )
    view = draw(st.sampled_from([owner, owner, owner[rows, columns], owner[rows, columns], owner[rows, columns].T]))
    sides = st.sampled_from([1, 3, 8, 16, 32, 34, 36, 100, 256, 257])
    options = {
        "tile": (draw(sides), draw(sides)),
        "target": draw(st.sampled_from(["cpu", "xehpc", "xe2", "xe2", "tma", "tma"])),
        "origin": draw(st.just((0, 0)) | st.tuples(st.integers(-9, 9), st.integers(-9, 20))),
        "store": draw(st.booleans()),
    }
    return view, options | draw(st.sampled_from([{}, {}, {"transpose": True}, {"vnni": True}]))


@pytest.mark.slow
@settings(max_examples=500, derandomize=True, database=None, deadline=None)
@given(cases())
def test_a_fix_mends_its_rule_and_breaks_no_other(case):
    assert_fixes_work(*case)


@pytest.mark.parametrize("target", ["cpu", "xe2", "tma"])
@pytest.mark.parametrize("dtype", ["u1", "f4", "c16"])
@pytest.mark.parametrize(
    ("shape", "pitch"), [((9, 64), 16), ((9, 64), 0), ((2, 2**24), 2**24), ((2**33, 64), 64), ((2, 2**33), 2**41)]
)
def test_fixes_of_overlapping_and_huge_views(shape, pitch, dtype, target):
    size = np.dtype(dtype).itemsize
    view = as_strided(np.zeros(1024, dtype), shape, (pitch * size, size))
    assert block_plan(view, (8, 16), target).ok <= (pitch >= shape[1])
    assert_fixes_work(view, {"tile": (8, 16), "target": target})


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(cases().filter(lambda case: case[1]["target"] != "cpu"))
def test_fixes_end_in_a_plan_that_the_specifications_allow(case):
    view, options = case
    while not (plan := block_plan(view, **options)).ok:
        view, options = followed(next(rule.fix for rule in plan.requirements if not rule.holds), view, options)
    size, (height, width), x = view.itemsize, plan.block, options["origin"][1] * view.itemsize
    assert plan.messages * plan.count * height * width == np.prod(options["tile"])
    assert plan.pitch >= plan.width > 0 and plan.height > 0 and (view.strides[1] == size or plan.width == 1)
    if options["target"] == "tma":
        assert size <= 8 and x % 16 == width * size % 16 == view.strides[0] % 16 == 0
        assert max(plan.block) <= 256 and height * width * size <= 227 * 1024
    else:
        assert size <= 4 and x % 4 == width * size % 4 == plan.width * size % 4 == view.strides[0] % 8 == 0
        assert plan.count in (1, 2, 4) and plan.count * width * size <= 64 <= plan.width * size and height <= 32
        assert not options.get("vnni") or height * size % 4 == 0


def test_what_the_element_size_settles_is_proved():
    def proved(dtype):
        return {
            name for name, rule in rules(block_plan(np.zeros((8, 64), dtype), (8, 16), "xe2")).items() if rule.proved
        }

    assert proved("u1") == {"An element is 1, 2 or 4 B"}
    assert proved("f4") - proved("u1") == {
        "The origin's x is a multiple of 4 B",
        "A block's row is a multiple of 4 B",
        "The width is a multiple of 4 B",
    }
