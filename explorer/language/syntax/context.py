"""What the names of a statement stand for: the caller's kinds of value, and which names are indices."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from explorer.errors import TensorError
from explorer.language.functions import SCANS
from explorer.language.syntax import words
from explorer.language.syntax.phrases import Phrase

CONSTANTS = {"inf": float("inf"), "nan": float("nan")}


@dataclass(frozen=True)
class Known:
    """The caller's names, and earlier results, by what they hold. The reading of a bracket depends on it."""

    arrays: frozenset[str] = frozenset()
    functions: frozenset[str] = frozenset()
    scalars: frozenset[str] = frozenset()  # and whatever else is neither of the above
    undefined: frozenset[str] = frozenset()  # A name in none of the four may be an array.
    counters: frozenset[str] = frozenset()  # the variables of the loops around, which are never indices

    def __contains__(self, name: str) -> bool:
        return name in self.arrays or name in self.functions or name in self.scalars

    def assigning(self, name: str, array: bool) -> Known:
        arrays = self.arrays | {name} if array else self.arrays - {name}
        scalars = self.scalars - {name} if array else self.scalars | {name}
        return Known(arrays, self.functions - {name}, scalars, self.undefined - {name}, self.counters)

    def counting(self, name: str) -> Known:
        return replace(self.assigning(name, array=False), counters=self.counters | {name})


@dataclass(frozen=True)
class Context:
    """The names that are indices here, and those of them that are on the left."""

    known: Known
    indices: frozenset[str] = frozenset()
    kept: tuple[str, ...] = ()
    in_subscript: bool = False
    may_floor: bool = False  # Elsewhere, // is likelier to be meant as a comment.

    def binding(self, names: Iterable[str]) -> Context:
        return replace(self, indices=self.indices.union(names))

    def builtin(self, phrase: Phrase) -> str | None:
        """The function, reducer, scan, `stored` or `len` that the phrase calls."""
        return phrase.head if phrase.head in words.WORDS and phrase.head not in self.known.arrays else None

    def is_access(self, phrase: Phrase) -> bool:
        return bool(phrase.head) and not self.builtin(phrase) and phrase.head not in self.known.functions

    def is_index(self, phrase: Phrase) -> bool:
        return phrase.kind == "name" and phrase.word in self.indices

    def varies(self, phrase: Phrase) -> bool:
        """Whether it holds an index, an access or a function, so that it cannot be a bound."""
        if self.builtin(phrase) == "len" or phrase.kind == "attribute":
            return False
        return self.is_index(phrase) or bool(phrase.head) or any(map(self.varies, phrase.parts))

    def selects(self, subscript: Phrase) -> bool:
        """Whether `name(...)` is a window or an index set. It is a lookup only where it could not be either."""
        head, args, known = subscript.head, subscript.parts[1:], self.known
        if not head or self.builtin(subscript) == "len":
            return False
        if head in self.indices or not args or any(arg.kind in ("slice", "braces", "list") for arg in args):
            return True
        gives_values = head in known.arrays or head in known.functions
        if any(map(self.varies, args)):
            return head in ("i", "j", "k") and not gives_values
        if not gives_values:
            return True
        if len(args) == 1:
            return args[0].kind in ("name", "value") and args[0].word in known.arrays
        return len(args) <= 3 and all(arg.word in known.scalars for arg in args if arg.kind == "name")


def is_identifier(phrase: Phrase) -> bool:
    return phrase.kind == "name" and phrase.word not in ("True", "False")


def counts_turns(name: Phrase) -> TensorError:
    word = name.head or name.word
    return TensorError(f"{word} counts a loop's turns, so it is no index.", name.span, "Give the index another name.")


def _claims(phrase: Phrase, scope: Context) -> Iterator[Phrase]:
    """What makes a name an index: the name as a subscript or in a scan, or a window or an index set that it heads."""
    if scope.is_access(phrase):
        for subscript in phrase.parts[1:]:
            yield from _subscript_claims(subscript.bare, scope)
        return
    builtin, names = scope.builtin(phrase), [part for part in phrase.parts[1:-1] if is_identifier(part)]
    for name in names if builtin in words.BINDERS or builtin in SCANS else ():
        if name.word in scope.known.counters:
            raise counts_turns(name)
    bound = {name.word for name in names} if builtin in words.BINDERS else set()
    yield from names if builtin in SCANS else ()
    for part in phrase.parts:
        yield from (claim for claim in _claims(part, scope.binding(bound)) if _name(claim) not in bound)


def _subscript_claims(subscript: Phrase, scope: Context) -> Iterator[Phrase]:
    if scope.selects(subscript):
        if subscript.head in scope.known.counters:
            raise counts_turns(subscript)
        yield subscript
    elif is_identifier(subscript) or subscript.kind == "parentheses":
        names = subscript.parts or (subscript,)
        yield from (name for name in names if is_identifier(name) and name.word not in scope.known.counters)
    else:
        yield from _claims(subscript, scope)


def _name(claim: Phrase) -> str:
    return claim.head or claim.word


def free_indices(phrase: Phrase, scope: Context) -> list[str]:
    """The names that subscripts make indices, in order, leaving out those of the reducers inside."""
    return list(dict.fromkeys(map(_name, _claims(phrase, scope))))


def of_statement(left: Phrase, right: Phrase, ranged: Iterable[str], known: Known) -> Context:
    """`p(i)` in a subscript is a lookup once `i` is an index, so the heads of windows are settled last."""
    scope = Context(known, frozenset(ranged))
    while True:
        kept = [claim for part in left.parts[1:] for claim in _subscript_claims(part.bare, scope)]
        claims = [claim for claim in (*kept, *_claims(right, scope)) if _name(claim) not in scope.indices]
        if not claims:
            return replace(scope, kept=tuple(map(_name, kept)))
        heads = {claim.head for claim in claims}
        plain = [claim for claim in claims if not claim.head]
        first = [c for c in claims if not any(p.word in heads for arg in c.parts[1:] for p in arg.walk())]
        scope = scope.binding(map(_name, plain or first or claims))
