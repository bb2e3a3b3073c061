"""Times as bars: a cell beside its baseline, and a tuner's trials beside theirs."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from explorer import english
from explorer.views import markup, words
from explorer.views.sheet import Sheet, text_width, tint

# The picture has no background, so its colours must read on a light page and on a dark one.
_GREY, _BLUE, _GREEN = "#808690", "#3b78e7", "#14946f"
_WIDTH, _ROW, _TRIALS = 740, 22, 12


class Trial(Protocol):
    @property
    def schedule(self) -> str: ...
    @property
    def seconds(self) -> float: ...
    @property
    def baseline(self) -> str: ...
    @property
    def stopped(self) -> bool: ...
    @property
    def chosen(self) -> bool: ...


class Bar(NamedTuple):
    label: str
    seconds: float
    colour: str
    remark: str = ""


def ratio(ours: float, theirs: float) -> str:
    """Such as `2.1× as fast as`."""
    times = theirs / max(ours, 1e-12)
    if 0.95 <= times <= 1.05:
        return "about as fast as"
    factor = max(times, 1 / max(times, 1e-12))
    return f"{factor:,.{int(factor < 10)}f}× {'as fast as' if times > 1 else 'slower than'}"


def comparison_bundle(seconds: float, baseline: tuple[str, str, float] | None, remark: str) -> dict[str, str]:
    """The kernel's time beside a baseline's name, source and time."""
    bars, summary, source = [Bar("this kernel", seconds, _GREEN)], f"{words.duration(seconds)}.", ""
    if baseline:
        name, source, theirs = baseline
        bars.append(Bar(name, theirs, _GREY))
        summary = f"{words.duration(seconds)}, {ratio(seconds, theirs)} {name} ({words.duration(theirs)})."
    return _bundle("Time", f"{summary} {remark}", bars, source)


def tuning_bundle(source: str, trials: Sequence[Trial]) -> dict[str, str]:
    """The chosen schedule, the fastest trials and the baselines, and the program to paste."""
    ranked = sorted(trials, key=lambda trial: (not trial.chosen, trial.stopped, trial.seconds))
    bars = [
        Bar(
            trial.schedule or "no schedule",
            trial.seconds,
            _GREEN if not rank else _GREY if trial.baseline else _BLUE,
            ", ".join(filter(None, [trial.baseline, "stopped" * trial.stopped, "chosen" * trial.chosen])),
        )
        for rank, trial in enumerate(ranked)
        if rank < _TRIALS or trial.baseline or trial is ranked[-1]
    ]
    summary = f"{english.plural(len(ranked), 'schedule')} tried."
    if ranked:
        best = ranked[0]
        name = "best" if best.schedule else "planner's own"
        margins = [
            f"{'at least ' * trial.stopped}{ratio(best.seconds, trial.seconds)} the {trial.baseline} nest"
            for trial in ranked[:0:-1]
            if trial.baseline
        ]
        summary += " None beat the planner's own by a fifth, twice." * (not best.schedule)
        summary += f" The {name} takes {words.duration(best.seconds)}{', ' * bool(margins)}{english.listing(margins)}."
        summary += f" It is the {best.baseline} nest: tiling does not help here." if best.baseline else ""
    return _bundle("Tuning", summary, bars, source)


def _bundle(heading: str, summary: str, bars: Sequence[Bar], source: str) -> dict[str, str]:
    rows = [f"{words.duration(bar.seconds):>9}  {bar.label}{f' ({bar.remark})' * bool(bar.remark)}" for bar in bars]
    alt = "Times as bars. " + "; ".join(row.strip() for row in rows)
    source = words.clip(source, 8000)
    page = markup.render(
        "picture.html",
        heading=heading,
        summary=summary,
        png=_chart(bars),
        width=_WIDTH,
        alt=alt,
        sketch="\n".join(rows),
        text=source,
    )
    return {"text/html": page, "text/plain": "\n".join([f"{heading}: {summary}", *rows, source]).strip()}


def _chart(bars: Sequence[Bar]) -> bytes:
    sheet = Sheet(_WIDTH, _ROW * len(bars) + 8, paper=None)
    labels = [words.clip(bar.label, 68) for bar in bars]
    left = 12 + max((text_width(label, 10.5, "SansMono") for label in labels), default=0)
    figures = [f"{words.duration(bar.seconds)}  {bar.remark}".strip() for bar in bars]
    right = 12 + max((text_width(figure, 10.5) for figure in figures), default=0)
    scale = (_WIDTH - left - right) / max([1e-12, *(bar.seconds for bar in bars)])
    for row, (bar, label, figure) in enumerate(zip(bars, labels, figures, strict=True)):
        y, length = 4 + _ROW * (row + 0.5), max(bar.seconds * scale, 1.5)
        sheet.text(1, y, label, 10.5, _GREY, face="SansMono")
        sheet.box(left, y - 7, length, 14, fill=bar.colour)
        sheet.text(left + length + 6, y, figure, 10.5, bar.colour)
    sheet.lines([(left, 2, left, sheet.height - 2)], tint(_GREY, 0.6))
    return sheet.png()
