"""Score a checkpoint on a labelled table or file of trees. For pairs, also give accuracy by word edit distance."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from ..data.arguments import ReadingArguments
from ..data.examples import BadRows
from ..inference.sources import labelled_examples
from .options import add_reading_flags, checkpoint_parser, load_predictor


def main(argv: Sequence[str]) -> None:
    parser = checkpoint_parser("evaluate", __doc__)
    parser.add_argument("--file", type=Path, required=True)
    add_reading_flags(parser, labels=True)
    parser.add_argument("--reparse", action="store_true", help="Use only the words of the file's trees.")
    parser.add_argument("--skip_bad_rows", action="store_true", help="Report and skip rows that cannot be used.")
    parser.add_argument("--plot", type=Path, metavar="PNG_OR_SVG", help="For pairs: plot accuracy by edit distance.")
    parser.add_argument("--json", action="store_true", help="Print JSON.")
    arguments = parser.parse_args(argv)

    from ..evaluation.scoring import evaluate_examples, plot_bands

    predictor = load_predictor(arguments)
    tokenizer, names = predictor.tokenizer, predictor.label_names if len(predictor.label_names) > 1 else []
    if arguments.plot and not (tokenizer.pairs and names):
        parser.error("--plot is for models that classify pairs")
    bad_rows = BadRows(arguments.skip_bad_rows)
    columns = ReadingArguments.of(arguments)
    examples = labelled_examples(arguments.file, predictor.task, tokenizer.pairs, columns, bad_rows)
    results = evaluate_examples(predictor, examples, bad_rows, reparse=arguments.reparse)
    bands = results.get("by_edit_distance", [])
    if arguments.json:
        print(json.dumps(results, indent=2))
    else:
        for name, value in results.items():
            if value is not bands:
                print(f"{name:<16}{value:.4f}" if isinstance(value, float) else f"{name:<16}{value}")
        if bands:
            print("\nedit distance   pairs  accuracy")
        for band in bands:
            bar = "#" * round(40 * band["accuracy"])
            print(f"{band['distance']:<13}{band['examples']:>8}  {band['accuracy']:.4f}  {bar}")
    if arguments.plot:
        plot_bands(bands, arguments.plot)
