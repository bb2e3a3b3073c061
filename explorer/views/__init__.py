"""HTML and matplotlib views of results, checks and walks."""
