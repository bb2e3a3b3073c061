"""Nests whose points depend on earlier ones: the loop orders that they allow, and how threads may share them."""

from dataclasses import replace

from explorer.compiler.plan.nests import Assignment, Fuse, Nest, Point, Positions, Running, Tile
from explorer.language.typing import typed
from explorer.language.typing.renaming import renamed
from explorer.language.typing.typed import Axis, Reduce, Sweep


def running(assignment: Assignment) -> Assignment:
    """A scan that fills a dense result needs no loop of its own. A scan in its terms still does."""
    scan, path = assignment.expr, assignment.target.path
    if not (isinstance(scan, Reduce) and scan.along and Axis.plain(scan.along) in path.axes):
        return assignment
    if assignment.recurrence or assignment.operator != "new" or not (assignment.type.format.is_dense and path.onto):
        return assignment
    term = renamed(scan.body, {scan.indices[0]: scan.along})
    return replace(assignment, expr=term, recurrence=Running(scan.reducer, scan.kind.combine, scan.along))


def ordered_indices(nest: Assignment) -> tuple[str, ...]:
    """Those whose iterations depend on the ones before."""
    own = nest.recurrence
    return (own.index,) if isinstance(own, Running) else own.order if own else ()


def keeps_order(nest: Nest) -> bool:
    """Whether the loops finish each step of a sweep before they start the next."""
    if not isinstance(sweep := nest.recurrence, Sweep):
        return True
    ranks = []
    for loop in nest.schedule.loops:
        indices = [index for index in nest.schedule.indices_of(loop.name) if index not in sweep.independent]
        own = [sweep.order.index(index) if index in sweep.order else len(sweep.order) for index in indices]
        if isinstance(loop, Positions) and not sweep.downward.isdisjoint(indices):
            return False
        if isinstance(loop, Fuse) and sweep.buffered and min(own) < len(sweep.order) == max(own):
            return False
        ranks += own[:1]
    return ranks == sorted(ranks)


def can_share(nest: Nest) -> bool:
    """Whether threads can each take a part of the launch range."""
    schedule, own = nest.schedule, nest.recurrence
    if schedule.launch is None:
        return False
    indices, loop = set(schedule.indices_of(schedule.launch)), schedule.loop(schedule.launch)
    if isinstance(own, Sweep):
        return indices <= own.independent
    if own and own.index in indices:  # A product of floats could overflow in a piece, though not as a whole.
        pieces = isinstance(loop, Point) or (isinstance(loop, Tile) and loop.over == own.index)
        return pieces and not (own.combine == "*" and nest.type.dtype.kind in "fc")
    # Each chunk would start such a scan from its first term.
    scans = (node for node in typed.walk(nest.expr) if isinstance(node, Reduce) and node.along)
    return schedule.parallel or not any(set(typed.free_indices(scan)) <= indices for scan in scans)


def carries(nest: Nest) -> bool:
    """Whether each chunk scans its own piece, to which the total of the earlier pieces is then added."""
    own, launch = nest.recurrence, nest.schedule.launch
    return isinstance(own, Running) and launch is not None and own.index in nest.schedule.indices_of(launch)


def runs_in_a_register(nest: Nest) -> bool:
    """Whether a scan's index has the innermost loop, so that the total need not be read back from the result."""
    loops = nest.schedule.loops
    return loops[-1] == Point(*ordered_indices(nest)) and not any(isinstance(loop, Fuse) for loop in loops)
