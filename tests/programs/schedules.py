"""Random statements with random schedules."""

from itertools import count

from programs.statements import Generator

SIZES = [2, 4, 3, 1, 8, 16]


def commands(generator):
    """Up to three, each over the loops that those before it leave."""
    pick, loops, fresh = generator.pick, list(generator.extents), (f"z{number}" for number in count())
    for _ in range(pick([1, 2, 2, 3]) if loops else 0):
        at = generator.random.randrange(len(loops))
        loop, some = loops[at], generator.shuffled(loops)[: pick([2, 3, 1])]
        match name := pick(
            ["reorder", "split", "divide", "fuse", "pos", "tile", "register_tile", "parallelize"] * 2
            + ["unroll", "vectorize", "mergeby"]
        ):
            case "reorder":
                loops = generator.shuffled(loops)
                yield f"reorder({', '.join(loops)})"
            case "split" | "divide":
                loops[at : at + 1] = next(fresh), next(fresh)
                yield f"{name}({loop}, {loops[at]}, {loops[at + 1]}, {pick(SIZES)})"
            case "fuse" if at + 1 < len(loops):
                yield f"fuse({loop}, {loops[at + 1]}, {(fused := next(fresh))})"
                loops[at : at + 2] = [fused]
            case "pos" if generator.tensors:
                loops[at] = next(fresh)
                yield f"pos({loop}, {loops[at]}, {pick(list(generator.tensors))})"
            case "tile" | "register_tile":
                yield f"{name}({', '.join(f'{index}={pick(SIZES)}' for index in some)})"
            case "unroll":
                yield f"unroll({loop}, {pick(SIZES)})"
            case "mergeby":
                yield f"mergeby({loop}, {pick(['Gallop', 'TwoFinger'])})"
            case "parallelize" | "vectorize":
                yield f"{name}({loop})"


def scheduled(random):
    generator = Generator(random)
    lines = [generator.statement(), *(f"schedule {command}" for command in commands(generator))]
    return generator.finished(lines)
