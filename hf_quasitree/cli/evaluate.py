"""Score a checkpoint on a labelled table or file of trees, report on its errors, or compare it with another."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from .options import add_reading_flags, check_folder, check_page, checkpoint_parser


def main(argv: Sequence[str]) -> None:
    parser = _parser()
    arguments = parser.parse_args(argv)
    check_page(parser, arguments.report)
    check_folder(parser, arguments.plot)

    from .evaluation import Evaluation

    Evaluation(arguments).run()


def _parser() -> argparse.ArgumentParser:
    parser = checkpoint_parser("evaluate", __doc__)
    parser.add_argument("--file", type=Path, required=True)
    parser.add_argument(
        "--against",
        metavar="DIR_OR_REPO",
        help="An older model: list the answers that changed, and say which is better.",
    )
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
