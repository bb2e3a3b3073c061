"""The passes that make a function of the loop IR into a kernel."""

from dataclasses import replace

from explorer.compiler import ir
from explorer.compiler.cuda.mapping import Launched
from explorer.compiler.ir import passes, signature
from explorer.compiler.ir.signature import RESULT, Argument, Function, Own, Signature
from explorer.language.typing import typed

STATUS = Own("status")


def finished(function: Function, step: Launched | None = None) -> Function:
    function = _with_status(function)
    if step:
        function = _reading_numbers(_atomic(function) if step.atomic else function, step)
    return passes.pruned(function, False)


def _with_status(function: Function) -> Function:
    """A kernel returns nothing, so a thread that fails leaves the reason in memory. It also drops the probes."""
    status = ir.Var("compute_status")

    def change(statement: ir.Stmt) -> list[ir.Stmt]:
        if isinstance(statement, ir.Jump) and statement.value:
            return [ir.Assign(status[0], statement.value), ir.Jump("return")]
        return [] if isinstance(statement, ir.Probe) else [statement]

    arguments = [*function.signature.arguments, Argument(status, STATUS, "output")]
    return replace(function, body=passes.rebuilt(function.body[:-1], change), signature=Signature.of(arguments))


def _atomic(function: Function) -> Function:
    results = [argument.var for argument in function.signature.arguments if argument.source == RESULT]

    def change(statement: ir.Stmt) -> list[ir.Stmt]:
        match statement:
            case ir.Assign(ir.Item(array), _, str()) if array in results:
                return [replace(statement, atomic=True)]
        return [statement]

    return replace(function, body=passes.rebuilt(function.body, change))


def _reading_numbers(function: Function, step: Launched) -> Function:
    """A number that the program computes stays on the device, so the kernel gets its address."""
    numbers = {signature.number(scalar) for scalar in _computed(step.nest.expr, step.nest.target)}
    arguments, reads = [], list[ir.Stmt]()
    for argument in function.signature.arguments:
        if argument.source in numbers:
            address = ir.Var(f"entry_{argument.var.name}", argument.var.dtype)
            reads.append(ir.Let(argument.var, address[0]))
            argument = Argument(address, argument.source, "array")
        arguments.append(argument)
    return replace(function, body=[*reads, *function.body], signature=Signature.of(arguments))


def _computed(*roots: typed.Expr) -> list[typed.Scalar]:
    scalars = [node for root in roots for node in typed.walk(root) if isinstance(node, typed.Scalar)]
    inner = (found for scalar in scalars if scalar.formula for found in _computed(scalar.formula))
    return [*(scalar for scalar in scalars if scalar.computed and not scalar.formula), *inner]
