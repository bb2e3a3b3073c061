"""A program with loops as Python source, which holds for all the turns and not only for those that were checked."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.inspect.records import Execution, Outcome
from explorer.language import syntax
from explorer.language.syntax.printing import written
from explorer.reference import reading, source
from explorer.reference.numbers import Inputs, Symbol, integer, variable
from explorer.reference.pieces import listing
from explorer.reference.tree import Meaning
from explorer.storage.packed import Packed

Writer = Callable[[Meaning, Inputs], str]
_RESULT = f"{variable(syntax.CONDITION)} = "


def dense(meaning: Meaning, inputs: Inputs) -> str:
    """Without the remark on what is made dense, which a program has once."""
    lines = source.written(meaning, inputs).text.splitlines()
    return "\n".join(line for line in lines if not line.endswith(" made dense."))


def numpy(execution: Execution) -> str:
    read = (pair for outcome in execution.outcomes for pair in outcome.inputs.items())
    given = syntax.inputs_of(execution.program.body)
    sparse = dict.fromkeys(variable(name) for name, tensor in read if name in given and isinstance(tensor, Packed))
    return f"# With {listing(list(sparse))} made dense.\n" * bool(sparse) + program(execution, dense)


def program(execution: Execution, write: Writer) -> str:
    statements, varying = execution.program.statements, execution.program.varying
    looped = {statements[outcome.number] for outcome in execution.outcomes if outcome.turn}
    spellings: dict[syntax.Statement, dict[str, None]] = {}
    for outcome in execution.outcomes:
        statement = statements[outcome.number]
        text = write(_meaning(outcome, varying if statement in looped else set()), outcome.inputs)
        spellings.setdefault(statement, {})[text] = None
    stale = "# The numbers and dtypes here are those of the first turn; later turns have others.\n"
    texts = {statement: stale * (len(own) > 1) + next(iter(own)) for statement, own in spellings.items()}
    dtypes = (getattr(own, "dtype", None) for outcome in execution.outcomes for own in outcome.inputs.values())
    narrow = any(dtype is not None and dtype.name not in ("bool", "int64", "float64", "complex128") for dtype in dtypes)
    lines = []
    for item in execution.program.body:
        lines += _copies(item, execution, texts) if isinstance(item, syntax.Loop) else []
        lines += _lines([item], texts, "np.arange" if narrow else "range")  # Python's integers would not widen those.
    return "\n".join(lines)


def _copies(loop: syntax.Loop, execution: Execution, texts: dict[syntax.Statement, str]) -> list[str]:
    """Lines that copy the arrays which a loop hands on, in the dtypes that it gives them.

    The updates' own copies are taken out of the `texts`, unless another name may come to share such an array.
    """
    inside = [part for part in syntax.parts_of((loop,)) if isinstance(part, syntax.Statement)]
    statements, firsts = execution.program.statements, execution.firsts.values()
    own = [outcome for outcome in firsts if statements[outcome.number] in inside]
    earlier = {o.statement.target.name: o.result for o in firsts if o.statement.span.start < loop.span.start}
    lines = []
    for name in syntax.inputs_of((loop,)):
        writers = [statement for statement in inside if statement.target.name == name and statement in texts]
        start = next((outcome.inputs[name] for outcome in own if name in outcome.inputs), None)
        if not writers or not isinstance(start, np.ndarray | Packed):
            continue
        copy = f"{variable(name)} = {variable(name)}.copy()"
        if any(writer.updates for writer in writers) or start.dtype != getattr(earlier.get(name), "dtype", object):
            lines.append(f"{variable(name)} = {variable(name)}.astype(np.{start.dtype.name})")
            shared = any(_may_be_view(other) and name in (other.target.name, *other.reads) for other in inside)
            for writer in () if shared else writers:
                texts[writer] = "\n".join(line for line in texts[writer].splitlines() if line != copy)
    return lines


def _may_be_view(statement: syntax.Statement) -> bool:
    expr = statement.expr
    computes = isinstance(expr, syntax.Apply) and expr.function in ("+", "-", "*", "/")
    return bool(statement.target.subscripts) and not (statement.updates or computes)


def _meaning(outcome: Outcome, varying: Set[str]) -> Meaning:
    """With the bounds that vary as symbols. A subscript whose source cannot hold a symbol becomes a lookup."""
    statement, inputs = outcome.statement, outcome.inputs
    if statement.target.name == syntax.CONDITION:
        statement = replace(statement, expr=statement.expr.args[0])  # type: ignore[union-attr]
    found, pads = reading.meaning(statement, inputs, outcome.functions), {pad.name for pad in statement.pads}
    ranges = {given.index.name: given for given in statement.ranges}

    def varies(node: syntax.Node) -> bool:
        return any(isinstance(part, syntax.Name) and part.name in varying for part in syntax.walk(node))

    def symbol(expr: Any) -> Any:
        if expr is None or not varies(expr):
            return expr
        return syntax.Literal(Symbol(integer(expr, inputs), _python(expr)), expr.span)

    def subscript(part: syntax.Subscript, padded: bool) -> syntax.Subscript:
        match part if varies(part) else None:
            case syntax.Window(index, lo, hi, step, span):
                return syntax.Window(index, symbol(lo), symbol(hi), symbol(step), span)
            case syntax.Fixed(coordinate, span) if not padded:
                return syntax.Fixed(symbol(coordinate), span)
            case syntax.Affine(terms, total, span) if not padded and all(i.name in found.extents for _, i in terms):
                for step, index in terms:
                    term = index if written(step) == "1" else syntax.Apply("*", (step, index), span)
                    total = syntax.Apply("+", (total, term), span)
                    extent = syntax.Literal(found.extents[index.name], span)
                    ranges.setdefault(index.name, syntax.Range(index, extent, span))
                return syntax.Lookup(total, span)
        return syntax.rewrite(part, rule)

    def rule(node: Any) -> Any:
        if isinstance(node, syntax.Access):
            return replace(node, subscripts=tuple(subscript(part, node.name in pads) for part in node.subscripts))
        return None

    if not varies(statement):
        return found
    statement = syntax.rewrite(statement, rule)
    stated = tuple(replace(given, extent=symbol(given.extent)) for given in ranges.values())
    return reading.meaning(replace(statement, ranges=stated), inputs, outcome.functions)


def _python(expr: syntax.Expr) -> str:
    """An integer expression."""

    def spelled(node: syntax.Expr) -> str | None:
        if isinstance(node, syntax.Shape):
            return f"{variable(node.name)}.shape[{node.axis}]"
        return variable(node.name) if isinstance(node, syntax.Name) else None

    return written(expr, spelled)


def _lines(body: Sequence[syntax.Item], texts: Mapping[syntax.Statement, str], counting: str) -> Iterator[str]:
    for item in body:
        if isinstance(item, syntax.Statement):
            yield texts.get(item, f"pass  # {item.target.name} was not computed here")
            continue
        inner = list(_lines(item.body, texts, counting))
        if isinstance(head := item.head, syntax.Counter):
            parts = [_python(part) for part in (head.start, head.stop, head.step)]
            parts = parts if parts[2] != "1" else parts[parts[0] == "0" : 2]
            yield f"for {variable(head.name)} in {counting}({', '.join(parts)}):"
        else:
            *before, last = texts.get(head, "False").splitlines()
            test = last.removeprefix(_RESULT)
            yield "while True:" if before else f"while {test}:"
            inner[:0] = [*before, f"if not ({test}):\n    break"] if before else []
        yield textwrap.indent("\n".join(inner), "    ")
