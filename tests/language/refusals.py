"""Reads a refusal as a user does, and applies its fix as printed."""

import re
from dataclasses import dataclass

import numpy as np
import pytest

import explorer
from explorer.errors import Span


@dataclass
class Refusal:
    source: str
    message: str
    span: Span
    fix: str

    def says(self, *words):
        return all(word in f"{self.message} {self.fix}" for word in words)

    def offers(self, pattern):
        return re.search(pattern, self.fix)[1]

    def rewritten(self, pattern=r"[Ww]rite (.*?)\.(?: |$)"):
        """The program with the offer in place of what the caret marks."""
        return self.source[: self.span.start] + self.offers(pattern) + self.source[self.span.end :]

    def with_line(self):
        """The program with the line that the fix quotes."""
        return f"{self.source}\n{self.offers('`(.*?)`')}"


def refused(marked, **names):
    """The caret must be under the part in «»."""
    source = re.sub("[«»]", "", marked)
    with pytest.raises(explorer.TensorError) as caught:
        explorer.run(source, **names)
    message, span, fix = caught.value.args
    assert f"{source[: span.start]}«{span.text}»{source[span.end :]}" == marked
    assert "^" in str(caught.value).split("\n")[2] and fix
    return Refusal(source, message, span, fix)


def assert_gives(source, meant, **names):
    result = explorer.run(source, **names)
    result = explorer.Tensor(result, "dense").to_numpy() if result.shape else result
    assert result.shape == np.shape(meant), source
    np.testing.assert_allclose(result, meant, atol=1e-12, err_msg=source)
