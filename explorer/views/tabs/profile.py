"""A profile as text, as a card's tab, and on its own."""

import difflib
import re
import textwrap
import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from explorer import english
from explorer.inspect.profile.records import Advice, Report, Step
from explorer.views import markup, words
from explorer.views.shelf import Json
from explorer.views.tabs import Tab

KEY, NOTHING = "profile", "Nothing found."
KINDS = {  # and how a legend names each
    "conversion": "conversion",
    "validation": "validation",
    "copy": "copy",
    "nest": "loops",
    "assembly": "assembly",
    "memory": "memory",
    "fixed": "fixed cost",
}
_ROWS, _WIDTH, _SOURCE = 24, 110, 20_000  # steps that are listed, and characters of a line and of a program


def tab(report: Report, flags: str = "") -> Tab:
    """A cell that is copied from it has these flags."""

    @cache
    def picture() -> bytes:
        from explorer.views import profile_figure

        return profile_figure.png(data(report))

    return Tab(KEY, "Profile", text(report), lambda detail: data(report, flags, detail), picture)


def bundle(report: Report) -> dict[str, str]:
    own = tab(report)
    assert own.picture
    page = markup.render(
        "lone_tab.html",
        id=f"tensor-{uuid.uuid4().hex}",
        data=markup.literal({"lone": KEY, "data": own.data(1)}, quick=False),
        script=markup.script((KEY,)),
        png=own.picture(),
        text=words.clip(own.text, _SOURCE),
    )
    return {"text/html": page, "text/plain": own.text}


def times(speedup: float) -> str:
    """Rounded down, so that it claims no more than was measured."""
    return f"{int(speedup):,}×" if speedup >= 10 else f"{int(speedup * 10 + 1e-9) / 10}×"


def _headline(report: Report) -> str:
    return f"A call takes {'about ' * report.estimated}{words.duration(report.seconds)}."


def _listed(steps: Sequence[Step], most: int) -> list[tuple[int | None, Step]]:
    """Each with its place. In a long program the least are listed as one."""
    kept = set(sorted(range(len(steps)), key=lambda at: -steps[at].seconds)[: most - (len(steps) > most)])
    rest = [step for at, step in enumerate(steps) if at not in kept]
    others = Step(f"{len(rest)} lesser steps", sum(s.seconds for s in rest), sum(s.bytes for s in rest), "fixed")
    return [*((at, steps[at]) for at in sorted(kept)), *[(None, others)] * bool(rest)]


def _remarks(step: Step) -> list[str]:
    counts, found = (
        step._counts,
        [f"{step._runs:,} runs"] * (step._runs > 1 and step._kind != "fixed") + ["fused"] * step._fused,
    )
    if counts:
        found.append(f"{counts.visited:,} visited, {counts.useful:,} useful")
        found += [f"{counts.idle:,} of them change nothing"] * (10 * counts.idle > counts.useful)
    return found


def text(report: Report) -> str:
    lines = [f"{_headline(report)} {report.limit.sentence}", *(f"Note: {note}" for note in report.notes), ""]
    for _, step in _listed(report.steps, _ROWS):
        share, size = step.seconds / report.seconds, words.size_in_bytes(step.bytes) * bool(step.bytes)
        lines.append(f"{words.duration(step.seconds):>9} {share:4.0%} {size:>8}  {words.clip(step.text, 2 * _WIDTH)}")
        lines += [" " * 27 + "; ".join(remarks)] if (remarks := _remarks(step)) else []
    lines += ["", *[f"{NOTHING} {_tried(report)}"] * (not report.advice)]
    for advice in report.advice:
        lines.append(f"{times(advice.speedup)} as fast: {advice.text}")
        lines += [textwrap.indent(f"# Once, in Python\n{advice.setup}\n# Then", "    ")] * bool(advice.setup)
        lines += [textwrap.indent(advice.source, "    "), ""]
    return "\n".join(lines).rstrip()


def _tried(report: Report) -> str:
    tried = english.plural(len(report.rejected), "rewrite")
    said = f"Of {tried} tried, none gave the same result a fifth faster, twice. " * bool(report.rejected)
    return (said + _untried(report)).strip() or "The plan and the counts suggest no rewrite."


def _untried(report: Report) -> str:
    return f"The time was up with {english.plural(report.untried, 'less promising rewrite')} untried." * bool(
        report.untried
    )


def data(report: Report, flags: str = "", detail: float = 1) -> Json:
    """What profile.js and the picture draw."""
    listed, roof = _listed(report.steps, max(int(_ROWS * detail**0.5), 4)), report.roofline
    slowest = max(listed, key=lambda found: found[1].seconds * (found[0] is not None))[0]
    nest = report.steps[roof.step] if roof else None
    return {
        "time": "≈ " * report.estimated + words.duration(report.seconds),
        "cause": report.limit.cause,
        "limit": report.limit.sentence,
        "notes": report.notes,
        "kinds": KINDS,
        "steps": [_step(step, report) | {"slowest": at == slowest} for at, step in listed],
        "roofline": roof and nest and vars(replace(roof, step=0)) | {"name": words.clip(nest._tensor, 24)},
        "threads": nest._threads[:64] if nest else (),
        "points": nest and nest._counts and [nest.visited, nest.useful, nest._counts.idle],
        "advice": [_advice(own, report.source, flags) for own in report.advice if len(own.source) < _SOURCE * detail],
        "nothing": "" if report.advice else f"{NOTHING} {_tried(report)}",
        "untried": _untried(report) * bool(report.advice),
        "rejected": [[words.clip(own.text, 300), own.reason] for own in report.rejected[: int(30 * detail)]],
    }


def _step(step: Step, report: Report) -> Json:
    return {
        "text": words.clip(step.text, 2 * _WIDTH),
        "kind": step._kind,
        "time": words.duration(step.seconds),
        "share": step.seconds / report.seconds,
        "bytes": words.size_in_bytes(step.bytes) * bool(step.bytes),
        "remarks": _remarks(step),
        "name": words.clip(step._tensor, 24),
    }


def _advice(advice: Advice, source: str, flags: str) -> Json:
    head = " ".join(["%%tensor", *flags.split()]) + "\n"
    cell = " ".join(dict.fromkeys([*head.split(), *advice._flags.split()])) + f"\n{advice.source}"
    old, new = (re.findall(r"\w+|\W", own) for own in (head + source, cell))
    changes = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > 2000).get_opcodes()
    return {
        "text": words.clip(advice.text, 1000),
        "times": times(advice.speedup),
        "setup": advice.setup,
        "cell": [["".join(new[start:stop]), change != "equal"] for change, _, _, start, stop in changes],
    }
