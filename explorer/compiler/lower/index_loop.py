"""One loop over an index, as its emitters are given it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from explorer.compiler.ir import ZERO, For, Var
from explorer.compiler.ir.builder import Builder
from explorer.compiler.lower.accesses import Accesses
from explorer.compiler.lower.places import Body, Place, Range, Share
from explorer.compiler.plan.steps import Strategy
from explorer.language.typing.typed import Path


@dataclass(frozen=True)
class IndexLoop:
    """`paths` are the accesses inside it."""

    accesses: Accesses
    place: Place
    index: str
    span: Range
    paths: Sequence[Path]
    strategy: Strategy
    body: Body
    share: Share | None = None

    def windowed(self) -> "IndexLoop":
        """With its share as a part of its span."""
        if self.share is None:
            return self
        return replace(self, span=self.share.window(self.builder, self.index, self.span), share=None)

    def counted(self, loop: For) -> For:
        return self.share.dealt(loop) if self.share else loop

    @property
    def builder(self) -> Builder:
        return self.accesses.builder

    @property
    def var(self) -> Var:
        return self.builder.index(self.index)

    @property
    def bounded(self) -> bool:
        """Whether it covers only a part of the index's extent."""
        return self.span != (ZERO, self.accesses.extent(self.index))
