"""`python -m resight`, which is also the installed command."""

import atexit
import gc
import os
import sys

from search_api.commands.app import app


def main() -> None:
    """Prepare the process for a short life, and run the command that its arguments name."""
    gc.set_threshold(50_000)  # torch and a large catalog are millions of objects, which the default scans over and over
    atexit.register(gc.freeze)  # and would scan once more on the way out
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    os.environ.setdefault("HF_HUB_VERBOSITY", "critical")  # its retries and hints would bury our one line
    app()


if __name__ == "__main__":
    main()
