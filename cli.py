"""The entry point of the `resight` command in a checkout. The commands themselves are in `search_api/commands/`."""

from resight.__main__ import app, main

__all__ = ["app", "main"]

if __name__ == "__main__":
    main()
