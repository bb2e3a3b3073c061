"""The loop IR, its builder and its passes. The package offers the nodes as its own names."""

from explorer.compiler.ir.nodes import *  # noqa: F403
