"""A sheet to draw on in pixels. It uses matplotlib's renderer without a figure, which is several times faster."""

import io
import itertools
from collections.abc import Sequence
from functools import cache
from pathlib import Path as FilePath

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import get_font
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from PIL import Image

HUES = ("#0f8065", "#2563d9", "#c75a08", "#8b46d6", "#c92f7b", "#0a7f9e", "#827300", "#a14b3b")  # as in theme.js
INK = "#212121"
Colour = str | tuple[float, float, float, float]


def tint(colour: str, opacity: float) -> Colour:
    return to_rgba(colour, opacity)


@cache
def _glyph(character: str, face: str) -> tuple[np.ndarray, np.ndarray, float]:
    """A character's outline and advance at size 1. Laying out text in the usual way takes most of a cell's time."""
    font = get_font(FilePath(matplotlib.get_data_path(), "fonts", "ttf", f"DejaVu{face}.ttf"))
    font.set_size(100, 72)
    glyph = font.load_char(ord(character) if font.get_char_index(ord(character)) else ord("?"))
    vertices, codes = font.get_path()
    return vertices.reshape(-1, 2) * (0.01, -0.01), codes, glyph.linearHoriAdvance / 65536 / 100


def text_width(text: str, size: float, face: str = "Sans") -> float:
    return size * sum(_glyph(character, face)[2] for character in text)


class Sheet:
    """The origin is the top left corner. The image has `scale` pixels for each one drawn."""

    def __init__(self, width: float, height: float, scale: float = 1.5, paper: str | None = "white") -> None:
        self.width, self.height, self._scale = round(width), round(height), scale
        self._renderer = RendererAgg(round(self.width * scale), round(self.height * scale), 72 * scale)
        self._transform = Affine2D().scale(scale, -scale).translate(0, self._renderer.height)
        self._pen = self._renderer.new_gc()
        self._paper = paper
        if paper:
            self.box(-1, -1, self.width + 2, self.height + 2, fill=paper)

    def _draw(self, path: Path, fill: Colour | None, edge: Colour | None, width: float) -> None:
        self._pen.set_foreground(edge or "none")
        self._pen.set_linewidth(width if edge else 0)
        self._renderer.draw_path(self._pen, path, self._transform, to_rgba(fill) if fill else None)

    def boxes(
        self, boxes: Sequence[Sequence[float]], fill: Colour | None = None, edge: Colour | None = None, line: float = 1
    ) -> None:
        """Rectangles as (x, y, width, height)."""
        if len(boxes):
            corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
            table = np.array(boxes, float)[:, None]
            self._draw(Path.make_compound_path_from_polys(table[..., :2] + corners * table[..., 2:]), fill, edge, line)

    def box(
        self,
        x: float,
        y: float,
        w: float,
        h: float,
        fill: Colour | None = None,
        edge: Colour | None = None,
        line: float = 1,
    ) -> None:
        self.boxes([(x, y, w, h)], fill, edge, line)

    def polygons(self, polygons: Sequence[Sequence[Sequence[float]]], fill: Colour, edge: Colour | None = None) -> None:
        """Each as its corners, of which all have the same number."""
        if len(polygons):
            self._draw(Path.make_compound_path_from_polys(np.array(polygons, float)), fill, edge, 0.8)

    def lines(self, lines: Sequence[Sequence[float]], colour: Colour, width: float = 1) -> None:
        """Segments as (x0, y0, x1, y1)."""
        if len(lines):
            codes = [Path.MOVETO, Path.LINETO] * len(lines)
            self._draw(Path(np.array(lines, float).reshape(-1, 2), codes), None, colour, width)

    def shades(self, x: float, y: float, w: float, h: float, shades: np.ndarray, hue: str) -> None:
        """A grid of levels from 0 to 9, stretched over a rectangle."""
        down, across = h / shades.shape[0], w / shades.shape[1]
        for level in range(1, 10):
            cells = [(x + c * across, y + r * down, across, down) for r, c in np.argwhere(shades == level).tolist()]
            self.boxes(cells, fill=tint(hue, 0.2 + level * 0.08))

    def text(
        self, x: float, y: float, text: str, size: float, colour: Colour = INK, align: float = 0, face: str = "Sans"
    ) -> None:
        """Centred on `y`; `align` is 0 to start at `x`, 0.5 to centre there, and 1 to end there."""
        if not text:
            return
        outlines, codes, advances = zip(*(_glyph(character, face) for character in text), strict=True)
        *starts, width = itertools.accumulate(advances, initial=0)
        vertices = np.concatenate([outline + (start, 0) for outline, start in zip(outlines, starts, strict=True)])
        origin = x - align * width * size, round((y + size * 0.36) * self._scale) / self._scale
        self._pen.set_snap(False)
        self._draw(Path(vertices * size + origin, np.concatenate(codes)), colour, None, 0)
        self._pen.set_snap(None)

    def paletted(self) -> Image.Image:
        """The picture in few colours, since it travels inside the notebook."""
        image = Image.fromarray(np.asarray(self._renderer.buffer_rgba())).convert("RGB" if self._paper else "RGBA")
        small = image.quantize(96, Image.Quantize.FASTOCTREE)
        palette = np.reshape(small.getpalette(image.mode) or [], (-1, len(image.mode)))
        palette[palette.min(axis=1) >= 250] = 255  # The quantiser averages the paper with its neighbours.
        small.putpalette(palette.astype(np.uint8).tobytes(), image.mode)
        return small

    def png(self) -> bytes:
        stream = io.BytesIO()
        self.paletted().save(stream, "png", compress_level=4)
        return stream.getvalue()
