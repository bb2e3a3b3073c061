"""The notation: its grammar, syntax tree, functions, and its meaning for given operands."""
