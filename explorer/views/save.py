"""A card, or two side by side, as a file: a page that works offline, a picture, or an animation."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.errors import TensorError
from explorer.views import markup, versus
from explorer.views.card import Card, html
from explorer.views.scene import scene
from explorer.views.shelf import Json

if TYPE_CHECKING:
    from PIL.Image import Image

_FRAMES = 80  # of a GIF; a longer walk is sampled evenly


def destination(path: str | os.PathLike[str]) -> Path:
    """The path, if a walk can be saved under such a name."""
    if not isinstance(path, str | os.PathLike):
        raise TensorError(f"The path is of type {type(path).__name__}.", fix='Give a file name, such as "walk.html".')
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".png", ".gif"):
        raise TensorError(f"A walk cannot be saved as {target.name!r}.", fix="End the name in .html, .png or .gif.")
    return target


def save(shown: Card | Sequence[versus.Side], path: str | os.PathLike[str]) -> None:
    target = destination(path)
    content = {".html": _page, ".png": _picture, ".gif": _animation}[target.suffix.lower()](shown)
    try:
        target.write_bytes(content)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise TensorError(
            f"Cannot write {str(target)!r}: {reason}.", fix="Choose a folder that you can write to."
        ) from None


def _page(shown: Card | Sequence[versus.Side]) -> bytes:
    card, body = (
        (shown, html([shown])) if isinstance(shown, Card) else (shown[0].card, versus.bundle(shown)["text/html"])
    )
    return markup.render("page.html", title=card.readings()[-1].strip(), card=body).encode()


def _walks(shown: Card | Sequence[versus.Side]) -> list[tuple[str, Card, Json]]:
    """Each card, with the start of its heading and its scene."""
    cards = [("", shown)] if isinstance(shown, Card) else [(f"{side.label} · ", side.card) for side in shown]
    if not all(card.walked for _, card in cards):
        own = any(card.tabs for _, card in cards if not card.walked)
        message = (
            "This card has no walk of single steps to draw."
            if own
            else "No statement ran, so there is no walk to draw."
        )
        raise TensorError(message, fix="Save the card as .html.")
    return [(label, card, scene(card.walked)) for label, card in cards if card.walked]


def _title(card: Card, walk: Json) -> str:
    return str(walk["stages"][walk["closing"]]["title"]) if card.execution.loops else card.readings()[-1]


def _picture(shown: Card | Sequence[versus.Side]) -> bytes:
    stream = io.BytesIO()
    sides: list[Card | Sequence[versus.Side]] = [shown] if isinstance(shown, Card) else [[side] for side in shown]
    _abreast([_still(side) for side in sides]).save(stream, "png")
    return stream.getvalue()


def _still(shown: Card | Sequence[versus.Side]) -> "Image":
    """Of one card: the picture of its own tab if it has one, and otherwise its walk."""
    from PIL import Image

    from explorer.views import figure

    tabs = (shown if isinstance(shown, Card) else shown[0].card).tabs
    if draw := next((tab.picture for tab in reversed(tabs) if tab.picture), None):
        picture = Image.open(io.BytesIO(draw())).convert("RGBA")
        return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    ((label, card, walk),) = _walks(shown)
    return figure.draw(walk, heading=label + _title(card, walk)).paletted()


def _animation(shown: Card | Sequence[versus.Side]) -> bytes:
    """Two walks keep the same pace, so the shorter one finishes first."""
    walks = _walks(shown)
    longest = max(len(walk["steps"]) for _, _, walk in walks)
    chosen = sorted({k * longest // _FRAMES for k in range(_FRAMES)})
    films = [_film(label, walk, [*chosen, longest]) for label, _, walk in walks]
    first, *rest = map(_abreast, zip(*films, strict=True))
    stream = io.BytesIO()
    first.save(stream, "gif", save_all=True, append_images=rest, duration=[700] * len(rest) + [3000], loop=0)
    return stream.getvalue()


def _film(label: str, walk: Json, moments: Sequence[int]) -> list["Image"]:
    """The walk at each of these steps; past its last, the finished walk."""
    from explorer.views import figure

    steps = walk["steps"]
    headings = [label + walk["stages"][number]["title"] for number in (*(step[1] for step in steps), walk["closing"])]
    height = max(figure.draw(walk, at, headings[at]).height for at, step in enumerate(steps) if not step[6])
    during = [figure.draw(walk, at, headings[at], height).paletted() for at in moments if at < len(steps)]
    return during + [figure.draw(walk, None, headings[-1], height).paletted()] * (len(moments) - len(during))


def _abreast(pictures: Sequence["Image"]) -> "Image":
    from PIL import Image

    if len(pictures) == 1:
        return pictures[0]
    width = max(picture.width for picture in pictures)
    whole = Image.new("RGB", (width * len(pictures), max(picture.height for picture in pictures)), "white")
    for place, picture in enumerate(pictures):
        whole.paste(picture, (place * width, 0))
    return whole
