"""Loop transformations, the user's and the automatic ones, and the strategy of each loop."""
