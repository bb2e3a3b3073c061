"""What the check says of loops: which turns it took, and the turn of a mismatch."""

from collections.abc import Iterator

from explorer.inspect.records import Execution, Outcome
from explorer.language import syntax


def placed(mismatch: str, outcome: Outcome) -> str:
    return mismatch + f" That is at turn {', and in it turn '.join(map(str, outcome.turn))}." * bool(outcome.turn)


def head_of(loop: syntax.Loop) -> str:
    return " ".join(loop.span.text.split()).removesuffix(":")


def sampled(execution: Execution) -> Iterator[str]:
    for turns in execution.loops:
        if len(turns.checked) < turns.total:
            *others, last = [f"{turn:,}" for turn in turns.checked] or ["none"]
            head = head_of(turns.loop)
            listed = f"{', '.join(others)} and {last} were" if others else f"{last} was"
            yield f"Of the {turns.total:,} turns of `{head}`, {listed} checked."
