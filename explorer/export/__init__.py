"""A program as C that needs no Python: the compiler's plain loops, and a printed driver in place of the runtime."""
