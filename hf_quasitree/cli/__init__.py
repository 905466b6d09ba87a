"""The commands: a module each, with a `main(argv)`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ..messages import discard_output, explained_imports, shown_messages

_ONLY_PRINT = ("predict", "evaluate", "explain", "duplicates", "topics")
_SERVING = ("predict", "duplicates", "topics")
_ADDITIONS = {
    "pyarrow": "pyarrow",
    "openpyxl": "openpyxl",
    "rapidfuzz": "rapidfuzz wordfreq",
    "wordfreq": "rapidfuzz wordfreq",
}
"""What those commands may lack in the slim install: for Parquet, for Excel, and for `duplicates`."""


def run_command(name: str, argv: Sequence[str]) -> int:
    """Run a command. What a user can put right is reported in one line; set HF_QUASITREE_DEBUG for the traceback."""
    try:
        with shown_messages(), explained_imports(_ADDITIONS if name in _SERVING else {}):
            return import_module(f".{name}", __name__).main(argv) or 0
    except KeyboardInterrupt:
        resumes = name in ("train", "distill")
        print("\nInterrupted." + " To go on, add --resume_from_checkpoint latest." * resumes, file=sys.stderr)
        return 130
    except (ValueError, OSError, ImportError, MemoryError) as error:
        if isinstance(error, BrokenPipeError) and name in _ONLY_PRINT:  # The reader, such as `head`, has seen enough.
            discard_output()
            return 0
        if os.environ.get("HF_QUASITREE_DEBUG"):
            raise
        print(f"error: {str(error) or 'There is not enough memory.'}", file=sys.stderr)
        return 1
