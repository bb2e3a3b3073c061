"""NumPy's answer to a statement, from the syntax tree alone."""
