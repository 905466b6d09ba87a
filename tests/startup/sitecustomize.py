"""Runs first in each Python that a test starts, since conftest.py puts this folder on PYTHONPATH.

Such a process spent a third of its time in collecting garbage: again and again while it imported torch and
transformers, and then at its exit.
"""

import atexit
import gc

gc.set_threshold(50_000)
atexit.register(gc.freeze)
