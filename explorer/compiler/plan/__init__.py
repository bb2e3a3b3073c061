"""Splits a statement into steps, and chooses how each is factored and ordered."""
