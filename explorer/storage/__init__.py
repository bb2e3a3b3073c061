"""Formats, packed tensors, and their conversion from and to arrays and files."""
