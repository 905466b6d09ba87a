"""What `evaluate` found, as text for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..evaluation.abstaining import describe, describe_off_topic
from ..evaluation.by_language import describe_languages
from ..evaluation.head_reviews import BASELINES
from ..formats.writing import printable


def describe_figures(results: dict[str, Any]) -> str:
    parts = [
        "\n".join(_figures(results)),
        describe_languages(results.get("by_language", {})),
        describe(results["abstaining"]),
        describe_languages(results.get("intent", {}).get("by_language", {})),
        describe(results.get("intent", {}).get("abstaining", ())),
        describe_off_topic(results.get("off_topic", ())),
        "\n".join(_bands(results)),
    ]
    return "\n\n".join(filter(None, parts))


def _figures(results: dict[str, Any]) -> Iterator[str]:
    baselines = results.get("baselines", {})
    width = max(20, *(len(name) + 2 for name, value in results.items() if isinstance(value, float)))
    for name, value in results.items():
        if isinstance(value, int):
            yield f"{name:<{width}}{value}"
        elif isinstance(value, float):
            line = f"{name:<{width}}{value:.4f}"
            if rivals := [rival for rival, figures in baselines.items() if name in figures]:
                line += f"  ({BASELINES[rivals[-1]]} {baselines[rivals[-1]][name]:.4f})"
            if "f1_label" in results and name in ("f1", "precision", "recall", "average_precision"):
                line += f'  of the class "{printable(results["f1_label"])}"'
            yield line
    if by_type := results.get("by_type"):
        width = max(map(len, [*by_type, "type"])) + 2
        yield f"\n{'type':<{width}}  spans  precision  recall      f1"
        for name, row in by_type.items():
            yield f"{name:<{width}}" + "{spans:>7}{precision:>11.4f}{recall:>8.4f}{f1:>8.4f}".format(**row)


def _bands(results: dict[str, Any]) -> Iterator[str]:
    if "by_edit_distance" in results:
        yield "edit distance   pairs  accuracy"
        for band in results["by_edit_distance"]:
            bar = "#" * round(40 * band["accuracy"])
            yield f"{band['distance']:<13}{band['examples']:>8}  {band['accuracy']:.4f}  {bar}"
