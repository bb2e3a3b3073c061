"""An edit changes its own span of the text, and nothing else."""

import pytest

from explorer.notebook import rewrite

S = "y(i) = A(i, j) * x(j)"


def edited(edit, source, *arguments):
    after = edit(rewrite.parsed(source, {}), *arguments)
    rewrite.parsed(after, {})
    return after


@pytest.mark.parametrize(
    "before, spelling, after",
    [
        (f"# top\n{S}  # end", "csc", f"format A: csc\n# top\n{S}  # end"),
        (f"{S}; format  A : ds:1,0 /* a */, x: s", "coo", f"{S}; format  A : coo /* a */, x: s"),
        (f"format x: s  # x\n{S}", "csr", f"format x: s, A: csr  # x\n{S}"),
        (f"format A: ds:1,0, x: s\n{S}", "", f"format x: s\n{S}"),
        (f"format x: s, /* a, */ A: csr  # b\n{S}", "", f"format x: s /* a, */  # b\n{S}"),
        (f"format A: csr\n{S}", "", S),
        (f"format A: csr,\n{S}", "", S),
        (f"format A: csr  # why\n{S}", "", f"# why\n{S}"),
        (f"format A: csr; {S}", "", S),
        (f"{S}; format A: csr  # why", "", f"{S}  # why"),
        (f"format A: csr, A: coo\n{S}\nformat A: csc\n# end", "", f"{S}\n# end"),
    ],
)
def test_a_format(before, spelling, after):
    assert edited(rewrite.with_format, before, "A", spelling) == after


@pytest.mark.parametrize(
    "before, size, after",
    [
        ("  # end\n", 2, "  # end\nschedule tile(i=2)\n"),
        ("; schedule tile(j=4, i=(n + 1))", 2, "; schedule tile(j=4, i=(2))"),
        ("; schedule tile(j=4,)  # j", 2, "; schedule tile(j=4, i=2,)  # j"),
        ("; schedule reorder(j, i), unroll(j, 2)", 2, "; schedule reorder(j, i), tile(i=2), unroll(j, 2)"),
        ("; schedule tile(i=2,  # i\n j=4)", 0, "; schedule tile(# i\n j=4)"),
        ("; schedule tile(j=4,  # j\n i=(2))", 0, "; schedule tile(j=4  # j\n)"),
        ("; schedule tile(i=2), unroll(j, 2)", 0, "; schedule unroll(j, 2)"),
        ("\nschedule tile(i=2)\nreturn y", 0, "\nreturn y"),
    ],
)
def test_a_tile_size(before, size, after):
    assert edited(rewrite.with_tile, S + before, "i", size) == S + after


@pytest.mark.parametrize(
    "before, order, after",
    [
        ("; schedule tile(j=4, i=2)", "j, i", "; schedule reorder(j, i), tile(j=4, i=2)"),
        ("; schedule reorder(i /* outer */,j)", "j, i", "; schedule reorder(j /* outer */,i)"),
        ("; schedule tile(i=2), reorder(j, i)  # why", "", "; schedule tile(i=2)  # why"),
    ],
)
def test_a_loop_order(before, order, after):
    assert edited(rewrite.with_order, S + before, order) == S + after


def test_flags_take_the_place_of_directives_and_leave_the_comments():
    source = f"format A: coo, x: s  # a\n{S}  # b\nschedule reorder(j, i), tile(i=2)"
    directives = "format A: csc; schedule unroll(j, 2)"
    assert rewrite.overridden(source, directives, {}) == f"format x: s  # a\n{S}  # b\n{directives}"
