"""`python -m explorer` is the `tensor-explorer` command."""

from explorer.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
