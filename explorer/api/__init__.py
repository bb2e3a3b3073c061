"""The verbs and the public classes."""
