"""The commands: a module each, with a `main(argv)`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ..messages import shown_messages


def run_command(name: str, argv: Sequence[str]) -> int:
    """Run a command. What a user can put right is reported in one line; set HF_QUASITREE_DEBUG for the traceback."""
    try:
        with shown_messages():
            return import_module(f".{name}", __name__).main(argv) or 0
    except BrokenPipeError:  # The reader, such as `head`, has seen enough. Python would fail again as it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ValueError, OSError, ImportError) as error:
        if os.environ.get("HF_QUASITREE_DEBUG"):
            raise
        print(f"error: {error}", file=sys.stderr)
        return 1
