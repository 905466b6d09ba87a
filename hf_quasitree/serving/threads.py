"""How many threads a model uses for a long list."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from ..data.cores import usable_cores


@dataclass(frozen=True)
class Threads:
    asked: int | None = None
    """The argument of `load`."""
    process: int | None = field(default_factory=os.getpid)
    """The one that loaded the model. A pickled copy has none."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Threads, (self.asked, None)

    def count(self) -> int:
        if self.asked:
            return self.asked
        if is_a_worker(self.process):
            return 1
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        if limit.isdecimal() and int(limit):
            return int(limit)
        return usable_cores() if find_spec("loky") else 1


def is_a_worker(loaded_in: int | None) -> bool:
    """Whether this process is one of several that share the cores: it was sent the model, or a pool started it."""
    if os.getpid() != loaded_in or os.environ.get("SERVER_SOFTWARE", "").startswith("gunicorn"):
        return True
    names = ("multiprocessing", "multiprocess")  # `datasets` and datatrove use the second.
    return any(sys.modules[name].parent_process() for name in names if name in sys.modules)
