"""The templates, and the script and style that travel inside each output."""

import base64
import hashlib
import json
import re
import zlib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

_HERE = Path(__file__).parent
_SCRIPTS = (  # They share one scope, in this order.
    *(
        "dom",
        "theme",
        "model",
        "pages",
        "sources",
        "axes",
        "cells",
        "labels",
        "bands",
        "grid",
        "overview",
    ),
    *(
        "panel",
        "ties",
        "layout",
        "arrays",
        "code",
        "loops",
        "transport",
        "counters",
        "cache",
        "turns",
        "curves",
        "stepper",
        "card",
    ),
)
_UNPACKED = 220_000  # characters
_STYLES = ("card", "stepper", "panes", "turns", "cache")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _lean(name: str) -> str:
    """A static file without its indentation and its whole-line comments."""
    text = re.sub(r"(?ms)^\s*/\*.*?\*/$", "", (_HERE / "static" / name).read_text(encoding="utf-8"))
    return "\n".join(line for line in map(str.strip, text.splitlines()) if line and not line.startswith("//"))


class Script(NamedTuple):
    """Every output carries the whole script, so it is packed; `loader` unpacks each version once in a page."""

    loader: str
    packed: str
    version: str


@cache
def script(tabs: tuple[str, ...] = ()) -> Script:
    own = [f"tabs/{key}" for key in tabs]
    style = json.dumps("\n".join(_lean(f"{name}.css") for name in (*_STYLES, *own)))
    scripts = (_lean(f"{name}.js") for name in (*_SCRIPTS, *own))
    parts = ['"use strict";', f"const STYLE = {style};", *scripts, "return mount;"]
    packed = _packed("\n".join(parts), 9)
    return Script(_lean("loader.js"), packed, hashlib.sha256(packed.encode()).hexdigest()[:16])


def literal(data: Any, quick: bool) -> str:
    """The data for an attribute in single quotes, which no text of the user's can break out of: JSON, perhaps packed.

    A `quick` view is left unpacked while it is small, since unpacking takes the browser several frames.
    """
    text = json.dumps(data, separators=(",", ":"), default=np.generic.item, check_circular=False)
    if not quick or len(text) > _UNPACKED:
        return _packed(text, 3)
    return text.replace("<", "\\u003c").replace("&", "\\u0026").replace("'", "\\u0027")


def _packed(text: str, effort: int) -> str:
    return base64.b64encode(zlib.compress(text.encode(), effort)).decode()
