"""What an exercise says about an answer, as text and as HTML."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Literal

import numpy as np
import scipy.sparse as sp

import explorer

_LOOKS = {"passed": ("✓", "#14946f"), "failed": ("✗", "#d64545"), "unanswered": ("○", "#808690")}
_LONGEST = 1500  # characters of one value


@dataclass(frozen=True, repr=False)
class Verdict:
    """`detail` is an error's text. `inputs` are those of the case that failed, and `sides` is (yours, expected)."""

    status: Literal["passed", "failed", "unanswered"]
    message: str
    detail: str = ""
    inputs: Mapping[str, object] = field(default_factory=dict)
    sides: tuple[object, object] | None = None

    def __repr__(self) -> str:
        lines = [f"{_LOOKS[self.status][0]} {self.message}", self.detail]
        lines += [f"{name}:\n{text}" for name, text in (self._compared() | _texts(self.inputs)).items()]
        return "\n".join(filter(None, lines))

    def _repr_html_(self) -> str:
        mark, colour = _LOOKS[self.status]
        parts = [f'<div><b style="color:{colour}">{mark}</b> {escape(self.message)}</div>']
        if self.detail:
            parts.append(_preformatted(self.detail))
        if self.sides:
            parts.append(_columns(self._compared()))
        if self.inputs:
            parts.append(f"<div>The inputs were:</div>{_columns(_texts(self.inputs))}")
        style = f"border-left:4px solid {colour};padding:4px 10px"
        return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'

    def _compared(self) -> dict[str, str]:
        return _texts(dict(zip(("yours", "expected"), self.sides, strict=True))) if self.sides else {}


def plain(value: object) -> object:
    """A sparse array as a NumPy array, and NumPy's numbers as Python's, also inside lists and tuples."""
    if sp.issparse(value):
        return value.toarray()
    if isinstance(value, explorer.Tensor):
        return value.to_numpy()
    if isinstance(value, np.generic):
        return value.item()
    if type(value) in (list, tuple):
        return type(value)(map(plain, value))
    return value


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    with np.printoptions(precision=3, suppress=True, threshold=200, linewidth=44):
        texts = {name: str(plain(value)) for name, value in values.items()}
    return {name: text[:_LONGEST] + "…" * (len(text) > _LONGEST) for name, text in texts.items()}


def _preformatted(text: str) -> str:
    return f'<pre style="margin:4px 0;font:13px/1.4 monospace;white-space:pre-wrap">{escape(text)}</pre>'


def _columns(texts: Mapping[str, str]) -> str:
    columns = "".join(
        f'<div style="max-width:26em"><b>{escape(name)}</b>{_preformatted(text)}</div>' for name, text in texts.items()
    )
    return f'<div style="display:flex;flex-wrap:wrap;gap:6px 32px;margin:6px 0">{columns}</div>'
