"""What bounds the slowest step: from its counts, against what this machine can do."""

from collections.abc import Sequence

from explorer.inspect.profile.counting import LINE
from explorer.inspect.profile.machine import SIZES, Machine
from explorer.inspect.profile.records import Counts, Limit, Roofline, Step, Traffic
from explorer.storage.memory import in_units

_BRIEF = 2e-6  # seconds of a nest's run, of which most goes on starting it
_NEW = 32 << 20  # bytes of an array that comes straight from the system, as pages that it has to clear
_CALL = 40  # operations that a call of the math library is worth
_NEAR = 0.3  # of a roof


def traffic(step: Step) -> float:
    """Bytes: what each run touches counts once, as if the caches kept it."""
    assert step._counts
    return sum(min(own.span * step._runs, own.lines * LINE) for own in step._counts.traffic)


def roofline(steps: Sequence[Step], machine: Machine) -> Roofline | None:
    """Of the slowest nest."""
    nests = [(step.seconds, -at) for at, step in enumerate(steps) if step._counts and step._counts.traffic]
    if not nests or not (step := steps[at := -max(nests)[1]])._counts or not step.seconds:
        return None
    operations = max(step._counts.operations, step._counts.visited, 1)  # A copy counts as one for each entry.
    bandwidth = machine.bandwidth(traffic(step) / step._runs)
    rates = operations / step.seconds, traffic(step) / step.seconds
    # A nest that beats a measurement shows that the machine can do more.
    return Roofline(at, *rates, max(_peak(step, machine), rates[0]), max(bandwidth, rates[1]), machine.streams[-1])


def _peak(step: Step, machine: Machine) -> float:
    return machine.arithmetic * (2 if step._itemsize <= 4 else 1)


def is_wasteful(counts: Counts) -> bool:
    return 3 * (counts.useful - counts.idle) < counts.visited or counts.outer > 4 * counts.visited + 64


def limit(step: Step, steps: Sequence[Step], part: float, machine: Machine) -> Limit:
    """The step takes this `part` of the call."""
    share = f"{_percent(part)} of the call"
    name, counts, rate = step._tensor, step._counts, in_units(step.bytes * step._runs / max(step.seconds, 1e-12))
    if step._kind == "fixed" or (step._kind == "nest" and not counts) or step.seconds < _BRIEF * step._runs:
        each = f"one step runs {step._runs:,} times, at {_nanoseconds(step.seconds / step._runs)} each"
        if step._kind == "fixed" and step._tensor:
            return Limit("fixed cost", f"A fixed cost takes {share}: {step.text[0].lower()}{step.text[1:]}.")
        why = (
            f"the loops have little to do, and {each}" if step._runs > 1 else "no nest takes longer than starting does"
        )
        return Limit("fixed cost", f"The fixed cost of a call bounds its slowest step ({share}): {why}.")
    if counts:
        cause, why = _unread(step, steps) or _of_nest(step, counts, machine)
        verb = "bound" if cause in ("wasted visits", "scattered reads") else "bounds"
        return Limit(cause, f"{cause.capitalize()} {verb} the nest for {name} ({share}): {why}.")
    if step._kind == "conversion":
        return Limit("a copy", f"Copying takes {share}, before any loop runs: {step.text}.")
    if step._kind == "copy":
        moved = f", at {rate}/s" * bool(step.bytes)
        own = step.text.startswith("Copying")
        return Limit("a copy", f"{step.text} takes {share}." if own else f"Copying takes {share}{moved}: {step.text}.")
    what = f"{step.text[0].lower()}{step.text[1:]}"
    if step.text.startswith("Sorting"):
        return Limit(
            "scattered reads", f"Scattered reads bound {what} ({share}): the loops make its entries out of order."
        )
    return Limit("memory bandwidth", f"Memory bandwidth bounds {what} ({share}), which computes nothing.")


def _unread(step: Step, steps: Sequence[Step]) -> tuple[str, str] | None:
    """If the nests that read its result have far fewer points than that has entries."""
    later = (own for own in steps[steps.index(step) + 1 :] if own._counts)
    readers = [own for own in later if own._counts and any(step._tensor == t.tensor for t in own._counts.traffic)]
    entries = step.bytes // step._itemsize * step._runs * (step._writer == "dense")
    if not readers or 8 * (read := sum(own.useful or 0 for own in readers)) >= min(entries, step.useful or 0):
        return None
    return "wasted visits", f"it computes {entries:,} entries, of which the later nests use at most {read:,}"


def _of_nest(step: Step, counts: Counts, machine: Machine) -> tuple[str, str]:
    """The cause, and the evidence."""
    seconds, moved, effective = step.seconds, traffic(step), counts.useful - counts.idle
    bandwidth, peak = machine.bandwidth(moved / step._runs), _peak(step, machine)
    fresh = step.bytes / machine.fresh * (step.bytes >= _NEW)
    if fresh > _NEAR * seconds and fresh > moved / bandwidth:
        said = f"it writes into {in_units(step.bytes)} of new memory, whose pages the system has to clear"
        return "memory bandwidth", said + f", to hold {effective:,} terms" * (64 * effective < step.bytes)
    if is_wasteful(counts):
        return "wasted visits", _waste(counts)
    alone = counts.heaviest * step._runs / max(counts.visited + counts.outer, 1)
    if machine.threads > 1 and alone > 1.5 / machine.threads and seconds > 5e-4 * step._runs:
        how = "it is one chunk" if alone > 0.999 else f"one chunk has {_percent(min(alone, 1))} of its points"
        return "imbalance among threads", f"{how}, which one of the {machine.threads} threads runs alone"

    def waiting(own: Traffic) -> float:
        return own.jumps / machine.gathering(own.span) * (own.span > SIZES[0])

    work = (counts.operations + _CALL * counts.calls) / peak
    scattered, streamed = sum(map(waiting, counts.traffic)), moved / bandwidth
    each = _nanoseconds(seconds / max(counts.visited, 1))
    if counts.searches > counts.visited / 4 and max(scattered, streamed, work) < _NEAR * seconds:
        return "scattered reads", f"it makes {counts.searches:,} searches, and takes {each} a point"
    if scattered > max(streamed, work, _NEAR / 2 * seconds):
        worst = max(counts.traffic, key=waiting)
        where = f"{in_units(worst.span)} of {worst.tensor or 'its result'}"
        rates = _millions(worst.jumps / seconds), _millions(max(machine.gathering(worst.span), worst.jumps / seconds))
        said = "it jumps to a new cache line in {} {} times a second, where this machine can make {} such jumps"
        return "scattered reads", said.format(where, *rates)
    if streamed > max(work, _NEAR * seconds):
        rates = in_units(moved / seconds), in_units(max(bandwidth, moved / seconds))
        return "memory bandwidth", "it moves {}/s, where this machine reads {}/s from data of that size".format(*rates)
    if counts.calls > counts.visited / 4:
        return "arithmetic", f"it makes {counts.calls:,} calls of the math library, and takes {each} a point"
    if work > _NEAR * seconds:
        rates = _millions(counts.operations / seconds), _millions(max(peak, counts.operations / seconds))
        return "arithmetic", "it does {} operations a second, where this machine can do {}".format(*rates)
    short = counts.visited / max(counts.outer, 1)
    said = f"it is well under both roofs, and spends {each} a point on its values, indices and branches"
    if step._writer == "workspace":
        return "scattered reads", f"it adds each term into a row's workspace and sorts that row, at {each} a point"
    return "arithmetic", said + f", with only {short:.2g} points to an innermost loop" * (short < 8)


def _waste(counts: Counts) -> str:
    visited, effective = counts.visited, counts.useful - counts.idle
    if 3 * effective >= visited:
        return f"its outer loops take {counts.outer:,} steps to reach {visited:,} points"
    if counts.idle > visited - counts.useful:
        return f"of its {visited:,} points only {effective:,} ({_percent(effective / visited)}) change the result"
    useful = f"{counts.useful:,} ({_percent(counts.useful / visited)})"
    return f"of its {visited:,} points only {useful} add a term or store an entry"


def _percent(share: float) -> str:
    return f"{100 * share:.0f}%" if share >= 0.095 else f"{100 * share:.2g}%" if share >= 1e-4 else "under 0.01%"


def _nanoseconds(seconds: float) -> str:
    return f"{seconds * 1e9:.2g} ns" if seconds < 1e-8 else f"{seconds * 1e9:,.0f} ns"


def _millions(rate: float) -> str:
    return f"{rate / 1e9:,.1f} billion" if rate >= 1e9 else f"{rate / 1e6:,.{int(rate < 1e7)}f} million"
