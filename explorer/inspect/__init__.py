"""What looks at a run: its records, its walk, its explanation and the tuner."""
