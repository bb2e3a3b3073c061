"""Writes an exported program into a folder."""

import os
import re
from pathlib import Path

from explorer.errors import TensorError
from explorer.export.files import exported
from explorer.export.kinds import Examples
from explorer.language.syntax import Program


def written(program: Program, examples: Examples, folder: str | os.PathLike[str], name: str) -> list[Path]:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name)):
        raise TensorError(
            f"{name!r:.80} cannot name a C file and its functions.",
            fix="Use up to 64 ASCII letters, digits and underscores, and start with a letter.",
        )
    if not isinstance(folder, str | os.PathLike):
        raise TensorError(
            f"A folder is a string or a path, not {type(folder).__name__}.", fix='Pass one such as "out".'
        )
    files = exported(program, examples, name).files
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for file, text in files.items():
            Path(folder, file).write_text(text, "utf-8")
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise TensorError(f"The C cannot be written to {os.fspath(folder)!r}: {reason}.") from None
    return [Path(folder, file) for file in files]
