"""A block plan as text, and as HTML with a picture of the surface, the tile and its blocks."""

from html import escape

from explorer import english
from explorer.hardware.blocks import Access, Blocks, Surface
from explorer.views import markup

_RULES = {"cpu": "the CPU", "xehpc": "Intel Xe HPC", "xe2": "Intel Xe2", "tma": "NVIDIA TMA"}
_BOX = 240, 130  # pixels for each of the two drawings
_MOST_LINES = 48  # across a drawing; more would be a smear
_ACCENT = "var(--jp-brand-color1,#1976d2)"


def as_text(surface: Surface, access: Access, blocks: Blocks) -> str:
    rules = [
        f"  holds  {rule.text}" if rule.holds else f"  FAILS  {rule.text}\n         Fix: {rule.fix}"
        for rule in blocks.requirements
    ]
    return "\n".join([_verdict(access, blocks), *_facts(surface, access, blocks), *rules, _caveat(surface, access)])


def as_html(surface: Surface, access: Access, blocks: Blocks) -> str:
    return markup.render(
        "block_plan.html",
        verdict=_verdict(access, blocks),
        facts=_facts(surface, access, blocks),
        picture=_picture(surface, access, blocks),
        rules=blocks.requirements,
        caveat=_caveat(surface, access),
    )


def _verdict(access: Access, blocks: Blocks) -> str:
    failed, total = sum(not rule.holds for rule in blocks.requirements), len(blocks.requirements)
    outcome = f"{failed} of {total} rules fail{'s' * (failed == 1)}" if failed else f"all {total} rules hold"
    return f"Block plan for {_RULES[access.target]}: {outcome}."


def _facts(surface: Surface, access: Access, blocks: Blocks) -> list[str]:
    step = f" (the row step {surface.row_step} is folded in)" if surface.row_step != 1 else ""
    at = f" at {access.origin}" if any(access.origin) else ""
    kind = "transposed " * access.transpose + "VNNI " * access.vnni + ("store" if access.store else "load")
    return [
        f"Surface: {surface.height} x {surface.width} elements of {surface.itemsize} B, "
        f"pitch {surface.pitch}{step}, base {surface.base} B.",
        f"Tile: a {kind} of {access.tile[0]} x {access.tile[1]}{at} takes {blocks.messages:,} "
        f"message{'s' * (blocks.messages != 1)} of {english.plural(blocks.count, 'block')} "
        f"of {blocks.block[0]} x {blocks.block[1]}.",
    ]


def _caveat(surface: Surface, access: Access) -> str:
    if access.target == "cpu":
        return f"The packing copy takes the path: {surface.path}."
    return "These are rule checks. They predict no speed, and were not run on that hardware."


def _picture(surface: Surface, access: Access, blocks: Blocks) -> str:
    (width, height), (rows, columns) = _BOX, access.tile
    pitch = max(surface.pitch if surface.inner == 1 else 0, surface.width)
    across, down = width / max(pitch, columns), height / max(surface.height, rows)
    right = width + 40
    parts = [
        _label(0, "Surface and first tile (dashed: pitch)"),
        _box(0, pitch * across, surface.height * down, 'fill="none" stroke-dasharray="3 3"'),
        _box(0, surface.width * across, surface.height * down, 'fill="currentColor" fill-opacity=".08"'),
        _box(0, columns * across, rows * down, f'style="fill:{_ACCENT}" fill-opacity=".45"'),
        _label(right, "Tile (solid: messages, dotted: blocks)"),
        _box(right, width, height, f'style="fill:{_ACCENT}" fill-opacity=".2" stroke-width="2"'),
        _grid(right, 1, columns // blocks.block[1], 'stroke-dasharray="1 3"'),
        _grid(right, rows // blocks.block[0], columns // (blocks.block[1] * blocks.count), 'stroke-width="2"'),
    ]
    size = right + width + 4, height + 24
    return (
        f'<svg role="img" aria-label="{escape(" ".join(_facts(surface, access, blocks)))}" width="{size[0]}" '
        f'viewBox="-2 -22 {size[0]} {size[1]}" style="max-width:100%" stroke="currentColor">{"".join(parts)}</svg>'
    )


def _label(x: int, text: str) -> str:
    return f'<text x="{x}" y="-8" font-size="12" fill="currentColor" stroke="none">{text}</text>'


def _box(x: int, width: float, height: float, style: str) -> str:
    return f'<rect x="{x}" width="{max(width, 1):.1f}" height="{max(height, 1):.1f}" {style}/>'


def _grid(x: int, rows: int, columns: int, style: str) -> str:
    width, height = _BOX
    lines = [f"M{x} {height * k / rows:.1f}h{width}" for k in range(1, rows if rows <= _MOST_LINES else 0)]
    lines += [f"M{x + width * k / columns:.1f} 0v{height}" for k in range(1, columns if columns <= _MOST_LINES else 0)]
    return f'<path d="{"".join(lines)}" {style}/>'
