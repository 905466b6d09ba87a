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
from .inbox import clutter, english, languages, queues, retriever, topics
from .javascript import in_node
from .papers import pairs, trees


def main() -> None:
    for module in (
        classifiers,
        clutter,
        corpus,
        cut_offs,
        duplicates,
        english,
        in_node,
        languages,
        memory,
        own_data,
        pairs,
        queues,
        reference,
        retriever,
        router,
        sentiment,
        serving,
        speed,
        tagging,
        tasks,
        topics,
        trees,
    ):
        module.write_tables()


if __name__ == "__main__":
    main()
