"""Label texts given as arguments, in files or on standard input. A pair model takes them two by two."""

from __future__ import annotations

import argparse
import atexit
import gc
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

from tqdm import tqdm

from ..data.arguments import ReadingArguments
from ..data.examples import Example
from ..data.reading import Reader, open_table
from ..formats.rows import Table, is_filled
from ..formats.text_files import is_pipe
from ..formats.writing import check_output, printable, whole_file
from ..serving.checkpoints import fingerprint
from ..serving.inputs import all_columns, find_inputs
from ..serving.jobs import Part, plan
from ..serving.loading import load
from ..serving.sources import argument_examples, standard_input
from ..serving.streams import Prediction, Question, answer, as_they_come, chunks_of, count_workers
from ..serving.writers import Writer, describe_problem
from .options import add_reading_flags, checkpoint_parser, open_checkpoint

_BAD, _UNSURE, _WRITTEN = "(bad rows)", "(no label)", "(written)"
_CHANGE_NO_OUTPUT = ("file", "output", "overwrite", "workers", "checkpoint")


def main(argv: Sequence[str]) -> int:
    """Returns 1 if some row could not be used. All the others are still answered."""
    arguments = _parse(argv)
    inputs = find_inputs(arguments.file) if arguments.file else {}
    parts = plan(inputs, arguments.output, overwrite=arguments.overwrite) if arguments.output else []
    job = _Job(arguments)
    gc.freeze()  # Or it would walk all of torch and transformers again and again.
    atexit.register(gc.unfreeze)  # Or Triton would report its frozen objects as leaks.
    with job.progress:
        counts = job.write_files(parts) if arguments.output else job.print(list(inputs))
    if arguments.output:
        ranked = sorted(counts.items(), key=lambda item: (item[0] in (_BAD, _UNSURE, _WRITTEN), -item[1]))
        print(*(f"{count:>13,}  {printable(label)}" for label, count in ranked), sep="\n", file=sys.stderr)
    return int(counts[_BAD] > 0)


class _Job:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.reading = arguments, ReadingArguments.of(arguments)
        self.model = open_checkpoint(load, arguments)
        self.task, self.keeps_columns = self.model.task, arguments.keep_columns or bool(arguments.output)
        self.task.check_filter(arguments.keep_labels, arguments.min_score)
        self.question = Question(self.model, arguments.min_score, arguments.all_labels)
        is_hidden = sys.stdout.isatty() and not arguments.output
        self.progress = tqdm(unit=" rows", delay=2, leave=False, disable=is_hidden or None)

    def print(self, paths: list[Path]) -> Counter[str]:
        arguments, pairs, columns = self.arguments, self.model.pairs, None
        if arguments.texts:
            chunks = chunks_of(argument_examples(arguments.texts, pairs))
        elif paths and not is_pipe(paths[0]):
            columns = all_columns(paths, self._open, typed=False)[0] if self.keeps_columns else None
            chunks = self._chunks(paths)
        else:
            table = self._open(paths[0]) if paths else standard_input(self.reading.encoding, pairs)
            chunks, columns = as_they_come(self._examples(table)), table.columns if self.keeps_columns else None
        form = arguments.format or ("table" if sys.stdout.isatty() else "jsonl")
        writer = Writer(sys.stdout, form, self.task, pairs, columns, arguments.all_labels)
        return self._write(writer, answer(self.question, chunks, self._workers(paths)))

    def write_files(self, parts: list[Part]) -> Counter[str]:
        """One stream runs through all the parts, so the workers keep their caches."""
        settings = {name: value for name, value in vars(self.arguments).items() if name not in _CHANGE_NO_OUTPUT}
        settings["model"] = fingerprint(self.arguments.checkpoint)
        earlier = [part.counts(settings) for part in parts]
        total: Counter[str] = sum(filter(None, earlier), Counter())
        if len(left := [part for part, counts in zip(parts, earlier, strict=True) if counts is None]) < len(parts):
            print(f"{len(parts) - len(left):,} of {len(parts):,} outputs are finished already.", file=sys.stderr)
        owners: deque[Part] = deque()

        def chunks() -> Iterator[list[Example]]:
            for part in left:
                for chunk in self._chunks(part.inputs):
                    owners.append(part)
                    yield chunk

        answers = answer(self.question, chunks(), self._workers([path for part in left for path in part.inputs]))
        for part, own in groupby(answers, lambda _: owners.popleft()):
            form, counts = check_output(part.output, ()), Counter[str]()
            columns, types = all_columns(part.inputs, self._open, typed=form == "parquet")
            with whole_file(part.output, partial(part.record, settings, counts)) as out:
                writer = Writer(out, form, self.task, self.model.pairs, columns, self.arguments.all_labels, types)
                counts.update(self._write(writer, own))
            total.update(counts)
        return total

    def _open(self, path: Path) -> Table:
        return open_table(path, self.reading, self.model.pairs, labelled=False, form=self.arguments.input_format)

    def _examples(self, table: Table) -> Reader:
        verbatim = self.task.reads_places
        return Reader(table, self.reading, self.model.pairs, keep_empty=self.keeps_columns, verbatim=verbatim)

    def _chunks(self, paths: Sequence[Path]) -> Iterator[list[Example]]:
        """At least one."""
        yield []
        for path in paths:
            yield from chunks_of(self._examples(self._open(path)))

    def _workers(self, paths: list[Path]) -> int:
        return self.arguments.workers or count_workers(self.model, sum(path.stat().st_size for path in paths))

    def _write(self, writer: Writer, answers: Iterable[list[Prediction]]) -> Counter[str]:
        wanted, min_score, counts = self.arguments.keep_labels, self.arguments.min_score, Counter[str]()
        for predictions in answers:
            for example, found in predictions:
                if found:
                    counts.update(self.task.given(found) or [_UNSURE])
                elif not (writer.kept and example.cells and not any(map(is_filled, example.cells.values()))):
                    counts[_BAD] += 1
                    self.progress.write(f"error: {printable(describe_problem(example))}", file=sys.stderr)
            self.progress.update(len(predictions))
            if wanted:
                predictions = [
                    one for one in predictions if one.answer and self.task.keeps(one.answer, wanted, min_score)
                ]
            writer.write(predictions)
            counts[_WRITTEN] += len(predictions)
            if not self.arguments.output:
                sys.stdout.flush()
        writer.close()
        return counts


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = checkpoint_parser("predict", __doc__)
    parser.add_argument("texts", nargs="*", metavar="TEXT")
    parser.add_argument(
        "--file", nargs="+", help="Tables, trees, or one text a line: files, folders or patterns. - is standard input."
    )
    parser.add_argument("--input_format", choices=["text", "table", "trees"], help="Default: by name and content.")
    parser.add_argument(
        "--output", type=Path, help="A file, a folder for an output for each file, or FOLDER/*.parquet."
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace outputs that predict did not write.")
    parser.add_argument(
        "--format", choices=["table", "jsonl", "csv"], help="Default: a table on a terminal, else jsonl."
    )
    parser.add_argument("--keep_columns", action="store_true", help="Give every row once, with all its own columns.")
    parser.add_argument("--keep_labels", nargs="+", metavar="NAME", help="Give only the rows that get one of these.")
    parser.add_argument("--all_labels", action="store_true", help="Give every label's probability.")
    parser.add_argument("--min_score", type=float, help="Give no label whose score is below this, such as 0.9.")
    parser.add_argument("--truncation", action="store_true", help="Cut texts that pass the length limits.")
    parser.add_argument("--workers", type=int, help="Processes. Default: one for each core, if the files are large.")
    add_reading_flags(parser)
    arguments = parser.parse_intermixed_args(argv)
    if arguments.texts and arguments.file:
        parser.error("give texts or --file, not both")
    arguments.file = None if arguments.file == ["-"] else arguments.file
    if arguments.output and (arguments.format or not arguments.file or any(map(is_pipe, map(Path, arguments.file)))):
        parser.error("--output is for files, and its name says its form: give --file, and leave out --format")
    if (arguments.workers or 1) < 1:
        parser.error("--workers must be 1 or more")
    is_table = arguments.input_format not in (None, "text") or arguments.delimiter or arguments.header == "true"
    if is_table and not (arguments.texts or arguments.file):
        parser.error("standard input takes lines of text: give a table or trees with --file")
    return arguments
