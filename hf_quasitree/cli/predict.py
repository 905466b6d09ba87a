"""Label texts given as arguments, in a file or on standard input. A pair model takes them two by two."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from ..data.arguments import ReadingArguments
from ..data.reading import Reader, open_table
from ..formats.rows import is_filled
from ..formats.text_files import is_pipe
from ..inference.predictor import chunks_of, freeze_garbage_collector
from ..inference.sources import argument_examples, standard_input
from ..inference.streams import answer, as_they_come, count_workers
from ..inference.writers import Writer, describe_problem, printable
from .options import add_reading_flags, checkpoint_parser, load_predictor


def main(argv: Sequence[str]) -> int:
    """Returns 1 if some row could not be used. All the others are still answered."""
    arguments = _parse(argv)
    predictor, reading = load_predictor(arguments), ReadingArguments.of(arguments)
    task, pairs = predictor.task, predictor.tokenizer.pairs
    task.check_min_score(arguments.min_score)
    file, kept, workers = None if arguments.file in (None, "-") else Path(arguments.file), None, 1
    if arguments.texts:
        chunks = chunks_of(argument_examples(arguments.texts, pairs))
    else:
        if file:
            table = open_table(file, reading, pairs, labelled=False, form=arguments.input_format)
            workers = count_workers(predictor, file)
        else:
            table = standard_input(reading.encoding, pairs)
        examples = Reader(table, reading, pairs, keep_empty=arguments.keep_columns)
        chunks = chunks_of(examples) if file and not is_pipe(file) else as_they_come(examples)
        kept = table.columns if arguments.keep_columns else None
    on_terminal = sys.stdout.isatty()
    form = arguments.format or ("table" if on_terminal else "jsonl")
    writer = Writer(sys.stdout, form, task, pairs, kept, arguments.all_labels, arguments.min_score)
    freeze_garbage_collector()
    failed = False
    with tqdm(unit=" rows", delay=2, leave=False, disable=on_terminal or None) as progress:
        for predictions in answer(predictor, chunks, workers):
            for example, _ in predictions:
                is_empty_row = kept and example.cells and not any(map(is_filled, example.cells.values()))
                if example.problem and not is_empty_row:
                    failed = True
                    progress.write(f"error: {printable(describe_problem(example))}", file=sys.stderr)
            writer.write(predictions)
            progress.update(len(predictions))
    return int(failed)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = checkpoint_parser("predict", __doc__)
    parser.add_argument("texts", nargs="*", metavar="TEXT")
    parser.add_argument(
        "--file", help="One text a line (a pair with a tab between), a table, trees or a folder. - is standard input."
    )
    parser.add_argument("--input_format", choices=["text", "table", "trees"], help="Default: by name and content.")
    parser.add_argument(
        "--format", choices=["table", "jsonl", "csv"], help="Default: a table on a terminal, else jsonl."
    )
    parser.add_argument("--keep_columns", action="store_true", help="Give every row once, with all its own columns.")
    parser.add_argument("--all_labels", action="store_true", help="Give every label's probability.")
    parser.add_argument("--min_score", type=float, help="Give no label whose score is below this, such as 0.9.")
    add_reading_flags(parser)
    arguments = parser.parse_intermixed_args(argv)
    if arguments.texts and arguments.file:
        parser.error("give texts or --file, not both")
    is_table = arguments.input_format not in (None, "text") or arguments.delimiter or arguments.header == "true"
    if is_table and not arguments.texts and arguments.file in (None, "-"):
        parser.error("standard input takes lines of text: give a table or trees with --file")
    return arguments
