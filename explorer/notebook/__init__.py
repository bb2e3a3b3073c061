"""The magics, completion, widgets and exercises."""
