"""Runs one compiled nest: its arguments, its chunks, the threads and the result."""
