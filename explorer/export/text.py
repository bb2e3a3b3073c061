"""Pieces of C. Whatever a user wrote goes through here, and so stays a comment, a string or a name."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from explorer.compiler.ir import names

WIDTH = 120
_MACRO = re.compile(r"[A-Z][A-Z0-9]*_[A-Z0-9_]*[A-Z0-9]|[LP]_[a-z]+|W[A-Z]{5,}|(PRI|SCN)\w+|EOF|BUFSIZ|NFDBITS")
_WORDS = """
stdin stdout stderr noreturn offsetof nullptr and or not xor bitand bitor compl catch class concept delete explicit
export friend mutable namespace new operator private protected public requires template this throw try typeid typename
using virtual
""".split()  # noqa: SIM905  The header may be read as C++.
_STRING = r'"(?:[^"\\]|\\.)*"'


def words(code: str) -> set[str]:
    """The identifiers in it, without its members."""
    return set(re.findall(r"(?<![.\w])(?<!->)[A-Za-z_]\w*", re.sub(rf"/\*.*?\*/|{_STRING}", " ", code, flags=re.S)))


def comment(*lines: str, indent: int = 0) -> str:
    wrapped = []
    for line in lines:
        safe = "".join(c if c.isprintable() and c != "\\" else " " for c in line)
        safe = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", safe)
        wrapped += textwrap.wrap(safe, WIDTH - 6 - indent, subsequent_indent="    " * (len(lines) > 1)) or [""]
    return "/* " + "\n".join(f"   {line}".rstrip() for line in wrapped)[3:] + " */"


def string(text: str) -> str:
    data = textwrap.shorten(text, 200, placeholder=" ...").encode(errors="replace")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data) + '"'


def negated(condition: str) -> str:
    plain = re.fullmatch(r"!\(([^()]*)\)", condition)
    return plain[1] if plain else f"!({condition})"


def array(type: str, items: Iterable[object]) -> str:
    listed = ", ".join(map(str, items))
    return f"({type}[]){{{listed}}}" if listed else "NULL"


class Names:
    """Gives identifiers that differ from the `taken` ones, those of the scopes around and inside, and macros."""

    def __init__(self, taken: Iterable[str] = (), outer: "Names | None" = None) -> None:
        self.taken, self._outer, self._inside = {*taken, *_WORDS}, outer, set[str]()

    def new(self, hint: str) -> str:
        stem = names.identifier(hint)[:40]
        around = self._outer.taken if self._outer else set()
        self.taken.add(
            name := names.unused(stem + "_" * bool(_MACRO.fullmatch(stem)), self.taken, around, self._inside)
        )
        if self._outer:
            self._outer._inside.add(name)
        return name


class Block:
    """The body of a function."""

    def __init__(self, around: Names) -> None:
        self.names, self.lines, self._depth = Names(outer=around), list[str](), 1
        self._constants: dict[int, tuple[str, str]] = {}  # the name and the value, by line

    def line(self, text: str) -> None:
        self.lines.append(textwrap.indent(text, "  " * self._depth))

    def comment(self, text: str) -> None:
        self.line(comment(text, indent=2 * self._depth))

    def declare(self, type: str, hint: str, value: str) -> str:
        self.line(f"{type}{' ' * (type[-1] != '*')}{(name := self.names.new(hint))} = {value};")
        return name

    def constant(self, type: str, hint: str, value: str) -> str:
        """If nothing uses it, only the checks that it makes are kept."""
        name = self.declare(f"const {type}", hint, value)
        self._constants[len(self.lines) - 1] = name, value
        return name

    def require(self, condition: str, status: str, why: str) -> None:
        self.line(f"require(run, {condition}, {status}, {string(why)});")

    @contextmanager
    def under(self, head: str) -> Iterator[None]:
        self.line(f"{head} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.line("}")

    def function(self, head: str) -> str:
        lines, used = list[str](), set[str]()
        for number, line in reversed(list(enumerate(self.lines))):
            if (constant := self._constants.get(number)) and constant[0] not in used:
                if "run" not in words(constant[1]):
                    continue
                line = f"{line[: len(line) - len(line.lstrip())]}(void)({constant[1]});"
            used |= words(line)
            lines.append(line if line.lstrip().startswith("/*") else _wrapped(line))
        unused = [f"  (void){name};" for name in re.findall(r"(\w+)[,)]", head) if name not in {*used, "void"}]
        return "\n".join([f"{head} {{", *unused, *reversed(lines), "}"])


def _wrapped(line: str) -> str:
    """Broken after commas, but not in a string."""
    indent, rows = " " * (len(line) - len(line.lstrip()) + 4), [""]
    for piece in re.findall(rf"(?:{_STRING}|[^,])+,?|,", line):
        if len(rows[-1]) + len(piece) > WIDTH and rows[-1].strip():
            rows.append(indent + piece.lstrip())
        else:
            rows[-1] += piece
    return "\n".join(rows)
