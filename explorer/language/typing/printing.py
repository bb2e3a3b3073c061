"""Typed expressions as text, in the notation that users write."""

from explorer.language.syntax.printing import ATOM, Text, applied, number
from explorer.language.typing import typed
from explorer.language.typing.renaming import renamed


def shown_path(path: typed.Path) -> str:
    return f"{path.tensor}({', '.join(axis.text for axis in path.axes)})" if path.axes else path.tensor


def shown(expr: typed.Expr) -> str:
    """A typed expression, without the casts that only widen."""

    def text(node: typed.Expr) -> Text:
        match node:
            case typed.Load():
                return shown_path(node.path), ATOM
            case typed.Stored():
                return f"stored({shown_path(node.load.path)})", ATOM
            case typed.Present():
                return f"present({text(node.expr)[0]})", ATOM
            case typed.Local():
                raise AssertionError("a routine is shown by its name")
            case typed.Const():
                return number(str(node.value).removesuffix(".0"))
            case typed.Scalar():
                return node.text if node.text.isidentifier() else f"({node.text})", ATOM
            case typed.Absent():
                return "0", ATOM
            case typed.IndexValue():
                return node.index, ATOM
            case typed.Apply(implied=True):
                return text(node.args[2 if isinstance(node.args[1], typed.Absent) else 1])
            case typed.Apply(function, args) if node.routine:
                return f"{function}({', '.join(text(arg)[0] for arg in args)})", ATOM
            case typed.Apply(function, (arg,), dtype) if function == dtype.name and arg.dtype < dtype:
                return text(arg)
            case typed.Apply():
                return applied(node.function, [text(arg) for arg in node.args])
            case typed.Reduce(reducer, (own,), body, along=str(along)):
                return f"{reducer}({along}, {text(renamed(body, {own: along}))[0]})", ATOM
            case typed.Reduce():
                return f"{node.reducer}({', '.join(node.indices)}, {text(node.body)[0]})", ATOM

    return text(expr)[0]


def shown_fills(expr: typed.Expr) -> list[str]:
    """What `shown` leaves out: the fill of each tensor that has one."""
    choices = (node.args for node in typed.walk(expr) if isinstance(node, typed.Apply) and node.implied)
    fills = ((load.path.tensor, shown(fill)) for _, load, fill in choices if isinstance(load, typed.Load))
    return [f"the absent entries of {name} count as {fill}" for name, fill in dict.fromkeys(fills)]
