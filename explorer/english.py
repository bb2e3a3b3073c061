"""Counts and lists in the sentences that users read."""

from collections.abc import Sequence


def count(amount: int) -> str:
    """In full up to a trillion, then as a power of ten."""
    digits = str(amount)
    return f"{amount:,}" if len(digits) <= 12 else f"{digits[0]}.{digits[1]}e{len(digits) - 1}"


def plural(amount: int, one: str, many: str = "") -> str:
    return f"{count(amount)} {one if amount == 1 else many or one + 's'}"


def listing(items: Sequence[str]) -> str:
    return " and ".join(items) if len(items) < 3 else f"{', '.join(items[:-1])} and {items[-1]}"
