"""Cuts a tile into the target's blocks, judges them, and finds a fix for each rule that they break."""

from explorer.compiler.analysis.requirement import Requirement
from explorer.hardware import rules
from explorer.hardware.blocks import Access, Blocks, Surface
from explorer.hardware.remedies import remedies


def plan(surface: Surface, access: Access) -> Blocks:
    (height, width), (rows, columns) = _block(surface, access), access.tile
    count = _count(surface, access, width)
    requirements = tuple(
        Requirement(
            rule.text, rule.holds, "None is needed." if rule.holds else _fix(name, surface, access), rule.proved
        )
        for name, rule in rules.judge(surface, access, (height, width)).items()
    )
    return Blocks((height, width), count, rows // height * (columns // (width * count)), requirements)


def _block(surface: Surface, access: Access) -> tuple[int, int]:
    size, (rows, columns) = surface.itemsize, access.tile
    if access.target == "cpu":
        return {"row runs": (1, columns), "gather": (1, 1)}.get(surface.path, access.tile)
    unit = max(rules.LIMITS[access.target].row_unit // size, 1)
    if access.target == "tma":
        width = _divisor(columns, 256, unit)
        return _divisor(rows, min(256, rules.SHARED_MEMORY // (width * size)), 1), width
    widest = min(64 // size, 8 if access.transpose else 16 if access.vnni else 64)
    return _divisor(rows, 8 if access.store else 32, rules.packed_rows(access, size)), _divisor(columns, widest, unit)


def _count(surface: Surface, access: Access, width: int) -> int:
    """Intel's loads move up to four blocks side by side, within 64 bytes."""
    if access.target in ("cpu", "tma") or access.store or access.transpose:
        return 1
    return next(n for n in (4, 2, 1) if access.tile[1] % (n * width) == 0 and n * width * surface.itemsize <= 64)


def _divisor(number: int, most: int, unit: int) -> int:
    """The largest divisor up to `most`, among the multiples of `unit` if there is one."""
    divisors = [divisor for divisor in range(1, most + 1) if number % divisor == 0]
    return max(divisors, key=lambda divisor: (divisor % unit == 0, divisor))


def _broken(surface: Surface, access: Access) -> set[str]:
    return {name for name, rule in rules.judge(surface, access, _block(surface, access)).items() if not rule.holds}


def _fix(rule: str, surface: Surface, access: Access) -> str:
    """The first remedy that mends the rule and breaks no other."""
    others = _broken(surface, access) - {rule}
    offers = remedies(rule, surface, access)
    return next(text for text, new_surface, new_access in offers if _broken(new_surface, new_access) <= others)
