"""The example's `main`, which passes the operands that the kernel was compiled with, and prints the results."""

import math

import numpy as np

from explorer.compiler.c.expressions import c_type
from explorer.export.driver import Fields
from explorer.export.kinds import Kind
from explorer.export.text import Block, Names, string
from explorer.export.unit import Unit, public_names
from explorer.runtime.launch import rows
from explorer.storage.packed import Packed

_SHOWN = 24  # items of each array
_ZEROS = """/* The example has no further use for its memory, and leaves it to the system. */
static void *zeros(int64_t count, size_t item) {
  static void *volatile blocks[MOST];
  static int used;
  void *block = blocks[used++] = calloc(count ? count : 1, item);
  if (!block) fputs("An operand does not fit in memory.\\n", stderr), exit(1);
  return block;
}"""


def functions(unit: Unit, name: str, inputs: Fields, results: Fields) -> str:
    block = Block(Names(["in", "out", "status", "zeros", "p", *public_names(name)]))
    block.line(f"{name}_inputs in = {{0}};")
    for own, (field, kind) in inputs.items():
        if not kind.shape:
            block.line(f"in.{field} = {unit.literal(kind.sample, kind.dtype)};")
        elif kind.sample is not None:
            _listed(block, unit, name, own, field, kind)
        else:
            block.comment(f"{own} was too large to list. This has its shape, and made-up entries.")
            _made_up(block, name, field, kind)
    block.line(f"\n{name}_results out;\nconst int status = {name}_run(&in, &out, NULL);")
    with block.under(f"if (status != {name.upper()}_OK)"):
        block.line('fprintf(stderr, "Error %d: %s.\\n", status, out.error);\nreturn 1;')
    for own, (field, kind) in results.items():
        _print(block, own, f"out.{field}", kind)
    block.line(f"{name}_free(&out, NULL);\nreturn 0;")
    main = block.function("int main(void)")
    blocks = sum(line.count("= zeros(") for line in block.lines)
    return f"{_ZEROS.replace('MOST', str(blocks))}\n\n{main}" if blocks else main


def _listed(block: Block, unit: Unit, name: str, own: str, field: str, kind: Kind) -> None:
    def listed(hint: str, type: str, items: list[str]) -> str:
        if not items:
            return "NULL, 0"
        variable = block.names.new(f"{field}_{hint}")
        block.line(f"static const {type} {variable}[] = {{{', '.join(items)}}};")
        return f"{variable}, {len(items)}"

    tensor, levels = rows.checked(own, kind.sample), []
    if isinstance(tensor, Packed):
        for depth, level in enumerate(tensor.levels):
            if level.crd is not None:
                pos = listed(f"pos{depth}", f"{name}_index", [*map(str, () if level.pos is None else level.pos)])
                levels.append(
                    f"[{depth}] = {{{pos}, {listed(f'crd{depth}', f'{name}_index', [*map(str, level.crd)])}}}"
                )
    flat = tensor.values if isinstance(tensor, Packed) else np.transpose(tensor, kind.format.modes).ravel()
    values, count = listed("values", c_type(kind.dtype), [unit.literal(x, kind.dtype) for x in flat]).split(", ")
    parts = [f".shape = {{{', '.join(map(str, kind.shape))}}}", *[f".levels = {{{', '.join(levels)}}}"] * bool(levels)]
    block.line(f"in.{field} = ({name}_tensor){{{', '.join(parts)}, .values = {values}, .count = {count}}};")


def _made_up(block: Block, name: str, field: str, kind: Kind) -> None:
    """A sparse tensor is empty. A dense one holds ones, or zeros if they are integers, which may be coordinates."""
    block.line(f"in.{field} = ({name}_tensor){{.shape = {{{', '.join(map(str, kind.shape))}}}}};")
    positions, type = 1, c_type(kind.dtype)
    for depth, (level, mode) in enumerate(zip(kind.format._kinds, kind.format.modes, strict=True)):
        if level.branches and not level.full:
            own = f"in.{field}.levels[{depth}]"
            block.line(
                f"{own}.pos_length = {positions + 1};\n{own}.pos = zeros({positions + 1}, sizeof({name}_index));"
            )
        positions *= kind.shape[mode] * level.full
    if positions:
        values = block.declare(f"{type} *", f"{field}_values", f"zeros({math.prod(kind.shape)}, sizeof({type}))")
        if kind.dtype.kind in "fc":
            block.line(f"for (int64_t p = 0; p < {positions}; p++) {values}[p] = 1;")
        block.line(f"in.{field}.values = {values};\nin.{field}.count = {positions};")


def _print(block: Block, name: str, result: str, kind: Kind) -> None:
    def items(label: str, count: str, pattern: str, arguments: str) -> None:
        block.line(f'printf("\\n  {label}:");')
        block.line(f'for (int64_t p = 0; p < {count} && p < {_SHOWN}; p++) printf(" {pattern}", {arguments});')
        block.line(f'if ({count} > {_SHOWN}) printf(" ...");')

    pattern, arguments = {
        "f": ("%g", "{0}"),
        "c": ("%g%+gj", "creal({0}), cimag({0})"),
        "u": ("%llu", "(unsigned long long){0}"),
    }.get(kind.dtype.kind, ("%lld", "(long long){0}"))
    if not kind.shape:
        block.line(f'printf("%s = {pattern}\\n", {string(name)}, {arguments.format(result)});')
        return
    sizes = [f"(long long){result}.shape[{mode}]" for mode in range(len(kind.shape))]
    title = string(f"{name}, {kind.format}")
    block.line(f'printf("%s, of shape {" x ".join(["%lld"] * len(sizes))}", {title}, {", ".join(sizes)});')
    for depth, level in enumerate(kind.format._kinds):
        for part in () if level.full else ("pos", "crd")[not level.branches :]:
            own = f"{result}.levels[{depth}].{part}"
            items(f"{part} of level {depth}", f"{own}_length", "%lld", f"(long long){own}[p]")
    items("values", f"{result}.count", pattern, arguments.format(f"((const {c_type(kind.dtype)} *){result}.values)[p]"))
    block.line('printf("\\n");')
