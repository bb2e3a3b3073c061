"""Tensors in files: one module for each file format, and the plumbing that they share."""
