"""Brings the package's source into the slim build. A link would do, but git makes none on Windows."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_SOURCES = ("hf_quasitree", "hf_quasitree_launcher.py")


class SourceHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        is_from_sdist = (here / "PKG-INFO").exists()  # An sdist has its own copy of the source.
        root = here if is_from_sdist else here.parent
        included = build_data["force_include"]
        for name in _SOURCES:
            included[str(root / name)] = name
        included[str(root / "LICENSE")] = "LICENSE" if self.target_name == "sdist" else "hf_quasitree/LICENSE"
