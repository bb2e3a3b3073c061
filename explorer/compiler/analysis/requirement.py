"""A condition that a fast path rests on, with its verdict."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Requirement:
    """Something a fast variant rests on. One that is `proved` holds for every call, and is not checked."""

    text: str
    holds: bool
    fix: str
    proved: bool = False
