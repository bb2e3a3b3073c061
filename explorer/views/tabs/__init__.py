"""Tabs that only some cards have. Each is drawn by `static/tabs/KEY.js` and `KEY.css`, which travel only with it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from explorer.devices.showing import Exhibit
from explorer.views.shelf import Json


@dataclass(frozen=True)
class Tab:
    """`data` is for the script, at a detail from 0 to 1. Where none runs, there is a PNG, or else the text."""

    key: str
    title: str
    text: str
    data: Callable[[float], Json]
    picture: Callable[[], bytes] | None = None


def of(exhibit: Exhibit | None) -> tuple[Tab, ...]:
    return (import_module(f"{__name__}.{exhibit.view}").tab(exhibit),) if exhibit else ()
