"""Write every generated part of the manual again, from the results files and the docstrings. It measures nothing."""

from __future__ import annotations

from . import (
    classifiers,
    corpus,
    cut_offs,
    duplicates,
    memory,
    own_data,
    reference,
    router,
    sentiment,
    serving,
    speed,
    tagging,
    tasks,
)
from .papers import pairs, trees


def main() -> None:
    for module in (
        classifiers,
        corpus,
        cut_offs,
        duplicates,
        memory,
        own_data,
        pairs,
        reference,
        router,
        sentiment,
        serving,
        speed,
        tagging,
        tasks,
        trees,
    ):
        module.write_tables()


if __name__ == "__main__":
    main()
