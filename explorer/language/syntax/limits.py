"""How large a program may be. The limits keep parsing quick and every recursive pass within Python's stack."""

from explorer.errors import Span, TensorError

CHARACTERS = 50_000  # in a program
STATEMENTS = 100  # in a program
LOOPS = 16  # inside one another
NESTING = 100  # levels of brackets and operators; `a + b + c` has two
OPERANDS = 64  # accesses on the right of a statement
OPERATIONS = 1_000  # operators, functions and reducers in a statement
INDICES = 32  # distinct index names in a statement
ORDER = 16  # subscripts of an access
DIGITS = 100  # characters of a number

SPLIT = "Split it into smaller statements."


def require(count: int, limit: int, whole: str, parts: str, span: Span | None, fix: str = SPLIT) -> None:
    """Refuses a `whole` that has more `parts` than the limit."""
    if count > limit:
        raise TensorError(f"This {whole} has {count:,} {parts}, and the limit is {limit:,}.", span, fix)
