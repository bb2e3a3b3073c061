"""The steps of a plan that only move data."""
