"""Block plans, and the packing copy that they drive."""

import numpy as np
import pytest

from explorer.api.blocks import block_plan
from explorer.errors import TensorError
from explorer.runtime.copies import panels

sliding = np.lib.stride_tricks.sliding_window_view


def plan(shape, tile, dtype=np.float32, view=np.s_[:], target="xe2", **options):
    return block_plan(np.zeros(shape, dtype)[view], tile=tile, target=target, **options)


def failing(plan):
    return " | ".join(f"{rule.text} {rule.fix}" for rule in plan.requirements if not rule.holds)


def views(dtype):
    base = np.random.default_rng(0).integers(1, 100, (141, 75)).astype(dtype)
    return {
        "2-D blocks": [base, base[3::4, 5:70], base[:1], base[:, :1], base[:0], base[:, :0]],
        "transposed": [base.T, base[2::3, 1:].T],
        "row runs": [base[::-1], sliding(base[0], 9), np.broadcast_to(base[0], (20, 75))],
        "gather": [base[:, ::2], base[::-2, ::-3], base[::2, ::2].T, np.broadcast_to(base[:, :1], (141, 9))],
    }


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8", "c16"])
def test_panels_match_numpy(dtype):
    for view in (view for group in views(dtype).values() for view in group):
        for width in (1, 3, 4, 8, 13, 70):
            padded = np.pad(view, ((0, 0), (0, -view.shape[1] % width)))
            expected = padded.reshape(len(view), padded.shape[1] // width, width).transpose(1, 0, 2)
            np.testing.assert_array_equal(panels.filled(view, width), expected, strict=True)


def test_a_range_of_panels_leaves_the_others():
    view, out = np.ones((5, 10)), np.full((3, 5, 4), 7.0)
    assert panels.filled(view, 4, out, 2, 9) is out
    assert (out[:2] == 7).all() and (out[2] == [1, 1, 0, 0]).all()
    with pytest.raises(ValueError, match="shape"):
        panels.filled(view, 4, out[:2])


def test_the_description_names_the_path():
    for path, group in views("f8").items():
        assert all(path in panels.describe(view, 8) for view in group if view.size)
    assert "row step 4" in panels.describe(np.zeros((20, 8))[1::4], 8)


@pytest.mark.parametrize("transpose", [False, True])
def test_loads_are_zero_outside_on_every_side(transpose):
    for view in (group[1] for group in views("f8").values()):
        padded, blocks = np.pad(view, 200), block_plan(view, tile=(5, 9), transpose=transpose)
        for y in (-50, -2, 0, 3, len(view) - 2, len(view)):
            for x in (-9, -3, 0, view.shape[1] - 4, view.shape[1] + 1):
                expected = padded[200 + y : 205 + y, 200 + x : 209 + x]
                np.testing.assert_array_equal(blocks.load(y, x), expected.T if transpose else expected)
        assert not blocks.load(10**30, -(10**30)).any()


def test_a_vnni_load_pairs_rows():
    view = np.arange(12, dtype=np.float16).reshape(4, 3)
    tile = block_plan(view, tile=(4, 3), vnni=True).load(0, 0)
    np.testing.assert_array_equal(tile, view.reshape(2, 2, 3).transpose(0, 2, 1), strict=True)


def test_blocks_counts_and_messages():
    def shape(plan):
        return plan.ok, plan.block, plan.count, plan.messages

    assert shape(plan((128, 256), (32, 64), np.float16, vnni=True)) == (True, (32, 16), 2, 2)
    assert shape(plan((128, 256), (32, 48), np.int16, vnni=True)) == (True, (32, 16), 1, 3)
    assert shape(plan((128, 256), (32, 128), np.int8, vnni=True)) == (True, (32, 16), 4, 2)
    assert shape(plan((99, 64), (48, 32), transpose=True)) == (True, (24, 8), 1, 8)
    assert shape(plan((99, 64), (32, 32), store=True)) == (True, (8, 16), 1, 8)
    assert shape(plan((999, 1024), (512, 500), target="tma")) == (True, (256, 100), 1, 10)
    assert shape(plan((9, 9), (4, 8), view=np.s_[:, ::2], target="cpu")) == (False, (1, 1), 1, 32)


def test_a_row_step_folds_into_the_pitch():
    stepped = plan((55, 32), (8, 16), view=np.s_[1::3])
    assert (stepped.ok, stepped.pitch, stepped.height, stepped.width) == (True, 96, 18, 32)
    assert "base 128 B" in repr(stepped)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shape": (64, 18)}, "pitch of 20"),
        ({"shape": (64, 18), "target": "tma"}, "pitch of 20"),
        ({"shape": (64, 3)}, "width is 64 B"),
        ({"view": np.s_[:, 4:]}, "16 B into its array"),
        ({"view": np.s_[:, ::2]}, "new array with a pitch of 32"),
        ({"view": np.s_[::-1], "target": "tma"}, "run forward"),
        ({"view": np.s_[:, :63], "dtype": "i2"}, "view of 64 columns"),
        ({"dtype": "f8"}, "1, 2 or 4 B"),
        ({"dtype": "i2", "transpose": True}, "4 B elements"),
        ({"vnni": True}, "1 or 2 B elements"),
        ({"store": True, "transpose": True}, "as it lies"),
        ({"tile": (8, 3), "target": "tma"}, "4 columns wide"),
        ({"tile": (8, 6), "dtype": "u1"}, "8 columns wide"),
        ({"tile": (7, 16), "dtype": "f2", "vnni": True}, "8 rows high"),
        ({"dtype": "f2", "origin": (0, 3)}, "origin=(0, 2)"),
        ({"target": "tma", "origin": (1, 6)}, "origin=(1, 4)"),
        ({"target": "tma", "origin": (-1, 0), "store": True}, "not negative"),
        ({"target": "tma", "dtype": "c16"}, "at most 8 B"),
        ({"view": np.s_[:, 4:]}, "4 columns earlier, and use origin=(0, 4)"),
        ({"shape": (64, 18), "view": np.s_[::3]}, "new array with a pitch of 20"),
    ],
)
def test_a_broken_rule_comes_with_its_fix(options, words):
    assert words in failing(plan(**{"shape": (64, 64), "tile": (8, 16)} | options))


def test_the_displays_say_that_rules_were_checked():
    broken = plan((64, 18), (8, 16))
    for shown in (repr(broken), broken._repr_html_()):
        assert "rule checks" in shown and "pitch of 20" in shown and "1 of 11 rules fails" in shown
    assert len(plan((0, 0), (10**9, 10**9))._repr_html_()) < 10_000


@pytest.mark.parametrize(
    "options",
    [{"view": np.zeros(3)}, {"view": np.zeros((2, 2), object)}, {"tile": (0, 1)}, {"tile": 4}, {"target": "gpu"}]
    + [{"origin": 3}, {"origin": (0, 2**31)}],
)
def test_refusals(options):
    with pytest.raises(TensorError):
        block_plan(**{"view": np.zeros((4, 4)), "tile": (2, 2)} | options)
