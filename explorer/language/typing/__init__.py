"""From a syntax tree and its operands to a typed statement: explicit sums, extents and dtypes."""
