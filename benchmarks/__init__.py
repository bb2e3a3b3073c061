"""Speed and memory, as ratios to SciPy and NumPy within one run: `python -m benchmarks`."""
