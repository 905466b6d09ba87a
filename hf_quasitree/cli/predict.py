"""Label texts given as arguments, in a file or on standard input. A pair model takes them two by two."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from ..data.columns import Columns
from ..inference.predictor import freeze_garbage_collector
from ..inference.sources import argument_items, file_items, standard_input_items
from ..inference.writers import make_record, make_writer
from .options import add_reading_flags, checkpoint_parser, load_predictor


def main(argv: Sequence[str]) -> int:
    """Returns 1 if some row could not be used. All the others are still answered."""
    parser = checkpoint_parser("predict", __doc__)
    parser.add_argument("texts", nargs="*", metavar="TEXT")
    parser.add_argument(
        "--file", help="One text a line (a pair with a tab between), a table, or trees. - is standard input."
    )
    parser.add_argument("--input_format", choices=["text", "table", "trees"], help="Default: by name and content.")
    parser.add_argument(
        "--format", choices=["table", "jsonl", "csv"], help="Default: a table on a terminal, else jsonl."
    )
    parser.add_argument("--all_labels", action="store_true", help="Give every label's probability.")
    add_reading_flags(parser)
    arguments = parser.parse_intermixed_args(argv)
    from_input = not arguments.texts and arguments.file in (None, "-")
    if arguments.texts and arguments.file:
        parser.error("give texts or --file, not both")
    if from_input and arguments.input_format not in (None, "text"):
        parser.error("standard input takes lines of text: give a table or trees with --file")

    predictor = load_predictor(arguments)
    pairs, names = predictor.tokenizer.pairs, predictor.label_names
    if from_input:
        items = standard_input_items(pairs)
    elif arguments.file:
        items = file_items(
            Path(arguments.file),
            arguments.input_format,
            pairs,
            Columns(arguments.text_column, arguments.text_pair_column),
        )
    else:
        items = argument_items(arguments.texts, pairs)
    form = arguments.format or ("table" if sys.stdout.isatty() else "jsonl")
    write = make_writer(form, sys.stdout, names, pairs=pairs, all_labels=arguments.all_labels)
    freeze_garbage_collector()
    failed = False
    for prediction in predictor.predict(items, **({"chunk_size": 1} if from_input and sys.stdin.isatty() else {})):
        record = make_record(prediction, names, all_labels=arguments.all_labels)
        if "error" in record:
            failed = True
            print(f"error: {record['error']}", file=sys.stderr)
        write(record)
    return int(failed)
