"""Chooses the steps to keep of a run that has too many: a few stretches across each nest."""

from collections.abc import Sequence

import numpy as np

from explorer.inspect.log import STRETCHES, Log, Run

_LEAST = 200  # steps; fewer are more use in one piece


def shares(totals: Sequence[int], room: int) -> list[int]:
    """How many steps each nest may keep. Short nests stay whole, and the others have equal parts of the rest."""
    given = [0] * len(totals)
    in_turn = room < _LEAST
    order = range(len(totals)) if in_turn else sorted(range(len(totals)), key=totals.__getitem__)
    for done, nest in enumerate(order):
        given[nest] = min(totals[nest], room if in_turn else -(-room // (len(totals) - done)))
        room -= given[nest]
    return given


def spread(log: Log, share: int) -> list[Run]:
    """Half of the share at the start, and the rest at even distances up to the end."""
    runs, total = log.runs(), int(log.counts.sum())
    if not runs or share < _LEAST or total <= share:
        return [run.part(0, share) for run in runs[:1] if share]
    length = share // 2 // (STRETCHES - 1)
    kept = [runs[0].part(0, share - length * (STRETCHES - 1))]
    writes = np.array([probe.kind == "write" for probe in log.probes])
    head = len(kept[0])
    for number in range(1, STRETCHES):
        wanted = head + (total - head) * number // (STRETCHES - 1) - length
        free = kept[-1].first + len(kept[-1])
        places = [
            (run, min(max(wanted - run.first, 0), max(len(run) - length, 0)))
            for run in runs
            if run.first + max(len(run) - length, 0) >= free
        ]
        if places:
            run, begin = min(places, key=lambda place: abs(place[0].first + place[1] - wanted))
            begin = max(begin, free - run.first)
            end = begin + length
            kept.append(run.part(begin + _lead_in(writes[run.rows[begin:end, 0]]) * (run.first + begin > free), end))
    return kept


def _lead_in(writes: np.ndarray) -> int:
    """The steps to drop so that a stretch starts on a fresh entry, if one comes in its first half."""
    fresh = np.flatnonzero(writes[:-1] & ~writes[1:]) + 1
    return int(fresh[0]) if len(fresh) and fresh[0] <= len(writes) // 2 else 0


def resumed(real: Log, replay: Log, cut: bool) -> list[Run]:
    """The steps of a replay with a `start`. A `cut` there makes the kernel find its place, which the real run need not.

    From then on the two runs agree, so the steps that come earlier are the real total less those that follow.
    """
    runs = replay.runs()
    if runs and cut:
        bound = np.array([any(role == "index" for role, _ in probe.fields) for probe in replay.probes])
        inside = np.flatnonzero(bound[runs[0].rows[:, 0]])
        runs = [runs[0].part(int(inside[0]), len(runs[0]))] if len(inside) else []
    return [Run(run.rows, run.chunks, np.maximum(real.counts - (replay.counts - run.before), 0)) for run in runs]
