"""Turns C into loaded functions."""
