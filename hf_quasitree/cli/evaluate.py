"""Score a checkpoint on a labelled table or file of trees, and report on its errors."""

from __future__ import annotations

import argparse
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..data.arguments import ReadingArguments
from ..data.examples import BadRows, Example
from ..formats.writing import printable
from ..serving.labelled_files import heads_to_score, labelled_examples
from ..serving.loading import load
from .options import add_reading_flags, check_folder, check_page, checkpoint_parser, open_checkpoint

logger = logging.getLogger(__name__)


def main(argv: Sequence[str]) -> None:
    parser = _parser()
    arguments = parser.parse_args(argv)
    check_page(parser, arguments.report)
    check_folder(parser, arguments.plot)

    from ..evaluation import scoring
    from ..evaluation.report import write_report

    model = open_checkpoint(load, arguments)
    classifies_pairs = model.pairs and bool(model.heads.class_names)
    if arguments.plot and not classifies_pairs:
        parser.error("--plot is for models that classify pairs")
    reading = ReadingArguments.of(arguments)
    heads = heads_to_score(arguments.file, model.heads, reading)

    def read(path: Path, bad_rows: BadRows, off_topic: list[str] | None = None) -> list[Example]:
        return labelled_examples(path, heads, model.pairs, reading, bad_rows, arguments.labels, off_topic)

    bad_rows = BadRows(arguments.skip_bad_rows)
    examples = read(arguments.file, bad_rows, arguments.off_topic)
    off_topic = [example for example in examples if example.label is None]
    on_topic = [example for example in examples if example.label is not None]
    train = scoring.as_rows(read(arguments.train_file, BadRows(bad_rows.skip)), heads) if arguments.train_file else None
    unseen = scoring.not_among(on_topic, train) if train else on_topic

    used, outputs = scoring.predict_examples(model, unseen, bad_rows, reparse=arguments.reparse)
    rows = scoring.as_rows(used, heads)
    name = arguments.file.name
    review = scoring.review_checkpoint(heads, rows, outputs, name, train, has_thresholds=model._has_thresholds)
    if off_topic:
        _, outputs = scoring.predict_examples(model, off_topic, bad_rows)
        review = scoring.with_off_topic(review, outputs.logits)

    results: dict[str, Any] = {"examples": len(used), "skipped": bad_rows.count}
    if train:
        results["also_in_training"] = len(on_topic) - len(unseen)
    results.update(review.figures, **review.results())
    if not heads.spans and heads.task.is_binary:
        results["f1_label"] = heads.labels[1]
    if classifies_pairs and review.text:
        results["by_edit_distance"] = scoring.by_edit_distance(review.text)

    print(json.dumps(results, indent=2) if arguments.json else _as_text(results))
    if arguments.plot:
        scoring.plot_bands(results["by_edit_distance"], arguments.plot)
    if arguments.report:
        title = Path(arguments.checkpoint).resolve().name if arguments.checkpoint else "The packaged sentiment model"
        written = write_report(review, arguments.report, title, f"{arguments.report.stem}-mislabelled.csv")
        logger.info(f"Wrote {' and '.join(map(str, written))}.")


def _parser() -> argparse.ArgumentParser:
    parser = checkpoint_parser("evaluate", __doc__)
    parser.add_argument("--file", type=Path, required=True)
    add_reading_flags(parser, labels=True)
    parser.add_argument(
        "--labels", nargs="+", default=(), metavar="N=NAME", help="The model's name for each of the file's labels."
    )
    parser.add_argument(
        "--off_topic",
        nargs="*",
        metavar="LABEL",
        help="The labels of off-topic rows. With none, all that the model lacks.",
    )
    parser.add_argument("--truncation", action="store_true", help="Cut texts that pass the length limits.")
    parser.add_argument("--reparse", action="store_true", help="Use only the words of the file's trees.")
    parser.add_argument("--skip_bad_rows", action="store_true", help="Report and skip rows that cannot be used.")
    parser.add_argument("--report", type=Path, metavar="HTML", help="Write a page on the errors and the cut-offs.")
    parser.add_argument(
        "--train_file", type=Path, help="The training rows: compare with TF-IDF, and report likely wrong labels."
    )
    parser.add_argument("--plot", type=Path, metavar="PNG_OR_SVG", help="For pairs: plot accuracy by edit distance.")
    parser.add_argument("--json", action="store_true", help="Print JSON.")
    return parser


def _as_text(results: dict[str, Any]) -> str:
    from ..evaluation.abstaining import describe, describe_off_topic
    from ..evaluation.by_language import describe_languages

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
    from ..evaluation.head_reviews import BASELINES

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
