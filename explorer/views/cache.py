"""A toy cache, fed with a walk's reads and writes of values. cache.js runs the same model in the stepper."""

from collections import Counter
from collections.abc import Sequence

from explorer import english
from explorer.inspect.records import CacheShape, Walk
from explorer.views import versus, words
from explorer.views.scene import scene
from explorer.views.shelf import Json


def scores(walk: Walk, shape: CacheShape) -> dict[str, Counter[bool]]:
    """For each tensor, how many accesses hit and how many missed. Each stage starts empty, and so does each stretch."""
    drawn, ways, found = scene(walk), shape.ways or shape.lines, dict[str, Counter[bool]]()
    sets: list[list[tuple[int, int]]] = []
    for kind, stage, *_, touches, _ in drawn["steps"]:
        if not touches:
            sets = [[] for _ in range(shape.lines // ways)]
        elif kind in ("read", "write"):
            site = drawn["stages"][stage]["sites"][touches[0][0]]
            if (address := _address(drawn["tensors"][site["tensor"]], *touches[0][1:])) is not None:
                line = site["tensor"], address // shape.size
                held = sets[line[1] % len(sets)]
                found.setdefault(site["name"], Counter())[line in held] += 1
                held[:] = [*(other for other in held if other != line), line][-ways:]
    return found


def _address(tensor: Json, coords: Sequence[int], trail: Sequence[int]) -> int | None:
    if not coords or None in coords:
        return None
    if tensor["sparse"]:
        return trail[-1] if trail else None
    return sum(at * stride for at, stride in zip(coords, tensor["strides"], strict=True))


def table(sides: Sequence[tuple[str, Walk]], shape: CacheShape) -> dict[str, str]:
    """The misses of each walk, under its label."""
    found = [scores(walk, shape) for _, walk in sides]
    names = dict.fromkeys(name for own in found for name in own)
    counts = {name: [own.get(name, Counter()) for own in found] for name in list(names)[:24]}
    most = max((own.total() for each in counts.values() for own in each), default=1)
    rows = [
        (f"Misses in {name}", [(f"{own[False]:,} of {own.total():,}", own[False] / most) for own in each])
        for name, each in counts.items()
    ]
    ways = f", {shape.ways}-way" * bool(shape.ways)
    size = english.plural(shape.size, "entry", "entries")
    model = f"a model cache of {english.plural(shape.lines, 'line')} of {size}{ways}"
    labels = [
        words.clip(f"{label}, in {model}" if label else f"In {model}", 400) + ", for the steps shown" * walk.truncated
        for label, walk in sides
    ]
    return versus.rendered(labels, rows)
