"""Which loops a `schedule` line is about."""

from explorer.compiler.plan.nests import Nest
from explorer.errors import TensorError
from explorer.language.syntax import Argument
from explorer.language.typing import typed
from explorer.language.typing.typed import Reduce


def subject(nest: Nest) -> Reduce | None:
    """The inner reduction whose loops the commands name, or None if they name the nest's own."""
    inner = [node for node in typed.walk(nest.expr) if isinstance(node, Reduce) and node is not nest.root]
    own = {loop.name for loop in nest.schedule.loops}
    named: dict[str, Argument] = {}
    for command in nest.commands:
        for argument in command.arguments[: {"split": 1, "divide": 1, "pos": 1, "fuse": 2}.get(command.name)]:
            name = argument.keyword or getattr(argument.value, "name", "")
            if name in own or any(name in node.indices for node in inner):
                named.setdefault(name, argument)
    if own >= set(named):
        return None
    for node in inner:
        if {*node.indices, *typed.free_indices(node)} >= set(named) and not node.kind.locates:
            if typed.is_live(node) or node.along:
                stray = next(name for name in named if name not in own)
                raise TensorError(
                    f"The loop over {stray} depends on the steps before it, so a schedule cannot name it.",
                    named[stray].span,
                    f"Schedule the other loops. The one over {stray} stays innermost.",
                )
            return node
    stray = next(name for name in named if name not in own)
    if any(stray in node.indices and node.kind.locates for node in inner):
        raise TensorError(
            f"The loop over {stray} must stay innermost and whole, so that the first match wins.",
            named[stray].span,
            "Schedule the other loops.",
        )
    raise TensorError(
        f"No one loop nest holds {', '.join(named)}.", named[stray].span, "Give each reduction a statement of its own."
    )
