"""From text to a syntax tree. The package offers the tree's nodes as its own names."""

from explorer.language.syntax.tree import *  # noqa: F403
