"""Label texts given as arguments, in files or on standard input. A pair model takes them two by two."""

from __future__ import annotations

import argparse
import atexit
import gc
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..data.arguments import ReadingArguments
from ..data.examples import Example
from ..formats.rows import Table, is_filled
from ..formats.text_files import is_pipe
from ..formats.writing import Layout, printable, whole_file
from ..serving.checkpoints import fingerprint
from ..serving.inputs import find_inputs
from ..serving.jobs import Part, plan
from ..serving.kept_rows import Input, common_layout, open_input
from ..serving.loading import load
from ..serving.sources import argument_examples, standard_input
from ..serving.streams import Prediction, Question, answer, as_they_come, chunks_of, count_workers
from ..serving.writers import Writer, describe_problem
from .options import add_reading_flags, checkpoint_parser, open_checkpoint

_BAD = "(bad rows)"
_UNSURE = "(no label)"
_WRITTEN = "(written)"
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
        self.arguments = arguments
        self.reading = ReadingArguments.of(arguments)
        self.model = open_checkpoint(load, arguments)
        self.heads = self.model.heads
        self.heads.check_filter(arguments.keep_labels or (), arguments.min_score)
        self.keeps_columns = arguments.keep_columns or bool(arguments.output)
        self.question = Question(self.model, arguments.min_score, arguments.all_labels)
        is_hidden = sys.stdout.isatty() and not arguments.output
        self.progress = tqdm(unit=" rows", delay=2, leave=False, disable=is_hidden or None)

    def print(self, paths: list[Path]) -> Counter[str]:
        form = self.arguments.format or ("table" if sys.stdout.isatty() else "jsonl")
        layout = None
        if self.arguments.texts:
            chunks = chunks_of(argument_examples(self.arguments.texts, self.model.pairs))
        elif paths and not any(map(is_pipe, paths)):
            layout = self._layout(paths, form) if self.keeps_columns else None
            chunks = self._chunks(paths)
        else:
            lines = self._open(paths[0]) if paths else self._standard_input()
            layout = Layout(lines.header) if self.keeps_columns else None
            chunks = as_they_come(lines.examples(keep_empty=self.keeps_columns))
        return self._write(sys.stdout, form, layout, answer(self.question, chunks, self._workers(paths)))

    def write_files(self, parts: list[Part]) -> Counter[str]:
        """One stream runs through all the parts, so the workers keep their caches."""
        flags = {name: value for name, value in vars(self.arguments).items() if name not in _CHANGE_NO_OUTPUT}
        settings = repr(flags | {"model": fingerprint(self.arguments.checkpoint)})
        total: Counter[str] = Counter()
        left = []
        for part in parts:
            if (finished := part.finished_counts(settings)) is None:
                left.append(part)
            else:
                total.update(finished)
        if len(left) < len(parts):
            print(f"{len(parts) - len(left):,} of {len(parts):,} outputs are finished already.", file=sys.stderr)
        owners: deque[Part] = deque()

        def chunks() -> Iterator[list[Example]]:
            for part in left:
                part.digest_inputs()
                for chunk in self._chunks(part.inputs):
                    owners.append(part)
                    yield chunk

        answers = answer(self.question, chunks(), self._workers([path for part in left for path in part.inputs]))
        for part, own_answers in groupby(answers, lambda _: owners.popleft()):
            layout = self._layout(part.inputs, part.form)
            if not layout.header:
                layout = self._usual_layout(parts, part.form) or layout
            counts: Counter[str] = Counter()
            with whole_file(part.output, partial(part.record, settings, counts)) as out:
                counts.update(self._write(out, part.form, layout, own_answers))
            total.update(counts)
        return total

    def _open(self, path: Path) -> Input:
        return self._input(open_input(path, self.reading, self.model.pairs, self.arguments.input_format))

    def _standard_input(self) -> Input:
        return self._input(standard_input(self.reading.encoding, self.model.pairs))

    def _input(self, table: Table) -> Input:
        return Input(table, self.reading, self.model.pairs, verbatim=bool(self.heads.spans))

    def _layout(self, paths: Sequence[Path], form: str) -> Layout:
        return common_layout(map(self._open, paths), form)

    def _usual_layout(self, parts: list[Part], form: str) -> Layout | None:
        """For an empty shard. Readers of a folder take the columns from its first file, so it gets those of another."""
        if form == "jsonl":
            return None
        inputs = (self._open(path) for part in parts if part.form == form for path in part.inputs)
        return next((each.layout(form) for each in inputs if each.header), None)

    def _chunks(self, paths: Sequence[Path]) -> Iterator[list[Example]]:
        """At least one."""
        yield []
        for path in paths:
            yield from chunks_of(self._open(path).examples(keep_empty=self.keeps_columns))

    def _workers(self, paths: list[Path]) -> int:
        return self.arguments.workers or count_workers(self.model, sum(path.stat().st_size for path in paths))

    def _write(self, out: Any, form: str, layout: Layout | None, answers: Iterable[list[Prediction]]) -> Counter[str]:
        counts: Counter[str] = Counter()
        with closing(Writer(out, form, self.heads, self.model.pairs, layout, self.arguments.all_labels)) as writer:
            for predictions in answers:
                self._count(predictions, counts)
                kept = list(filter(self._is_kept, predictions))
                writer.write(kept)
                counts[_WRITTEN] += len(kept)
                if not self.arguments.output:
                    sys.stdout.flush()
        return counts

    def _count(self, predictions: list[Prediction], counts: Counter[str]) -> None:
        """It also reports the bad rows. An empty row that is only kept in its place is not one."""
        for example, found in predictions:
            if found:
                counts.update(self.heads.given(found) or [_UNSURE])
            elif not (self.keeps_columns and example.cells and not any(map(is_filled, example.cells.values()))):
                counts[_BAD] += 1
                self.progress.write(f"error: {printable(describe_problem(example))}", file=sys.stderr)
        self.progress.update(len(predictions))

    def _is_kept(self, prediction: Prediction) -> bool:
        if not (wanted := self.arguments.keep_labels):
            return True
        return bool(prediction.answer) and self.heads.keeps(prediction.answer, wanted, self.arguments.min_score)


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
    parser.add_argument(
        "--overwrite", action="store_true", help="Replace files that were edited, or not made from these inputs."
    )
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
    if arguments.file and len(arguments.file) > 1 and any(map(is_pipe, map(Path, arguments.file))):
        parser.error("a pipe is read alone: give no other --file with it")
    if (arguments.workers or 1) < 1:
        parser.error("--workers must be 1 or more")
    is_table = arguments.input_format not in (None, "text") or arguments.delimiter or arguments.header == "true"
    if is_table and not (arguments.texts or arguments.file):
        parser.error("standard input takes lines of text: give a table or trees with --file")
    return arguments
