"""`hf-quasitree distill`: make a base from a sentence encoder and plain text."""

from __future__ import annotations

from collections.abc import Sequence


def main(argv: Sequence[str]) -> None:
    from ..training.distill import distill

    distill(argv)
