"""Runs a whole program in one call into C: its operations, their tape, and the state of a run."""
