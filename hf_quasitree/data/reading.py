"""The one way in, for `train`, `predict` and `evaluate`: any file, folder or Python object becomes `Example`s."""

from __future__ import annotations

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass
from itertools import chain, groupby, pairwise
from math import isclose
from pathlib import Path
from typing import Any

from ..formats.annotations.brat import brat_table
from ..formats.annotations.rasa import holds_markdown, markdown_table
from ..formats.annotations.tagged_words import COLUMN_SUFFIXES, column_table, holds_tagged_columns, sequence_table
from ..formats.annotations.webanno import holds_webanno, webanno_table
from ..formats.brackets import are_labelled, read_brackets
from ..formats.mail_files import is_mail, mail_table
from ..formats.plain_texts import fasttext_table, folder_table, holds_fasttext, leading_labels, table_of_lines
from ..formats.rows import Row, Table, as_number, column_key, harmless, is_sentence
from ..formats.tables import TABLE_SUFFIXES, has_suffix, holds_json, read_binary_table, read_table, table_of_records
from ..formats.text_files import TextFile, is_pipe
from ..formats.tree_files import holds_trees, tree_rows
from ..tasks.task import Task
from ..text.tree import Tree
from ..text.words import is_blank, normalize
from .arguments import ReadingArguments
from .columns import filled_cells, find_labels, find_texts, known_names, topic_column
from .examples import Example
from .labels.cells import YES_OR_NO, LabelColumn, Written, label_text, written_label
from .labels.readers import reshaped, submitted_annotations, wanted_columns
from .sources import SUFFIXES

logger = logging.getLogger(__name__)

_NO_LABEL = re.compile("unsup(ervised)?|unlabell?ed", re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)
_FEWEST_SUMMED = 5


class Reader:
    """The examples of a table, to be read once. At their end it says what it understood, in one line.

    Args:
        pairs: Whether a row has two texts, or None to let the table tell.
        task: The task that the labels are for, only its kind, "auto", or None to read no labels.
        keep_empty: Whether a row with nothing in it is an example with a problem, rather than no example.
        verbatim: Whether a text keeps the spaces around it, so that its characters can be counted.
    """

    def __init__(
        self,
        table: Table,
        arguments: ReadingArguments,
        pairs: bool | None,
        task: Task | str | None = None,
        *,
        keep_empty: bool = False,
        verbatim: bool = False,
    ) -> None:
        kind, classes = (task.kind, task.labels) if isinstance(task, Task) else (task, ())
        self._has_annotators = False
        if kind:
            annotations = submitted_annotations(table, arguments, kind)
            self._has_annotators = annotations is not None
            table = reshaped(annotations or table, arguments, kind)
        self.table, self.keep_empty, self.verbatim = table, keep_empty, verbatim
        self.texts, self.trees = find_texts(table, arguments, pairs)
        self.pairs = len(self.texts or self.trees) == 2
        self._trees_are_labelled = are_labelled(str(cell) for name in self.trees for cell in filled_cells(table, name))
        self.labels: list[str] = []
        if kind:
            wanted = wanted_columns(kind, arguments.label_separator)
            self.labels = find_labels(table, arguments.label_column, wanted, self.texts + self.trees, classes)
        self._are_topics = self.labels == [topic_column(table)]
        name = self.labels[0] if self.labels else ""
        declared = list(map(label_text, table.classes.get(name, ())))
        if classes and not set(map(column_key, declared)) <= set(map(column_key, classes)):
            declared = []  # The task calls its classes something else, so their numbers must serve.
        self._class_names = {str(number): label for number, label in enumerate(declared)}
        if len(self.labels) > 1:
            name, declared = "labels", [label_text(table.columns.get(key, key)) for key in self.labels]
        self.label_column = LabelColumn(table.source, name, declared, arguments.label_separator)

    def __iter__(self) -> Iterator[Example]:
        examples = self._examples()
        if self._has_annotators:
            examples = _one_for_each_task(examples)
        if self.labels:
            examples = _marking_totals(examples)
        count = 0
        for example in examples:
            count += 1
            yield example
        logger.info(self._understood(count))

    def _examples(self) -> Iterator[Example]:
        left_out: Counter[str] = Counter()
        for row in self.table.rows:
            try:
                example = Example(row.place, self._texts(row), self._label(row), cells=row.cells)
            except ValueError as error:
                example = Example(row.place, (), problem=str(error), cells=row.cells)
            if self.labels and (reason := self._why_unlabelled(row, example.label)):
                left_out[reason] += 1
            elif self.keep_empty or not (example.problem and row.is_empty):
                yield example
        for reason, count in left_out.items():
            logger.warning(f"{self.table.source}: leaving out {count:,} row(s) whose {reason}.")

    def _why_unlabelled(self, row: Row, label: Written | None) -> str:
        """Prodigy's `answer` says whether a person accepted the row's label."""
        answer = None if "answer" in self.texts else row.cells.get("answer")
        if answer == "reject" and self.labels != ["answer"]:
            return "answer is reject. To learn yes or no for one label, pass --label_column answer"
        if answer == "ignore":
            return "answer is ignore"
        if self._are_topics and not (row.problem or label_text(row.cell(self.labels[0]))):
            return "topic is empty"
        if not label and "suggested" in row.cells:
            return "label is not filled in"
        return f"label is {label}" if isinstance(label, str) and _NO_LABEL.fullmatch(label) else ""

    def _texts(self, row: Row) -> tuple[str | Tree, ...]:
        if row.problem:
            raise ValueError(row.problem)
        texts = tuple([_text(name, row.cell(name)) for name in self.texts])
        if not self.trees:
            return tuple(str(row.cell(name)) for name in self.texts) if self.verbatim else texts
        trees = tuple(_tree(name, row.cell(name), self._trees_are_labelled) for name in self.trees)
        for name, text, tree in zip(self.trees, texts, trees, strict=False):
            if _letters(str(text)) != _letters(" ".join(tree.words)):
                raise ValueError(f"the words of {name} are not those of its text")
        return trees

    def _label(self, row: Row) -> Written | None:
        if len(self.labels) > 1:
            cells = [label_text(row.cell(name)).lower() for name in self.labels]
            if wrong := [(name, cell) for name, cell in zip(self.labels, cells, strict=True) if cell not in YES_OR_NO]:
                raise ValueError('{} is "{}", not 0 or 1'.format(*wrong[0]))
            return tuple(name for name, cell in zip(self.label_column.classes, cells, strict=True) if YES_OR_NO[cell])
        if not self.labels:
            return None
        cell = row.cell(self.labels[0])
        if cell is None and self.table.is_fixed and isinstance(row.cells["text"], Tree):
            raise ValueError('this tree has no label. Add "# label = ...", or pass --label_column or --label_file.')
        if is_dataclass(cell):  # `reshaped` has read it.
            return cell  # type: ignore[return-value]
        label, names = written_label(cell), self._class_names
        return names.get(label, label) if isinstance(label, str) else tuple(names.get(one, one) for one in label)

    def _understood(self, count: int) -> str:
        table, used = self.table, {"texts": self.texts, "trees": self.trees, "labels": self.labels}
        facts = f"{table.source}: {table.form}{', ' * bool(table.form)}{count:,} row{'s' * (count != 1)}"
        if table.is_fixed:
            return f"{facts}."
        named = {part for key in chain(*used.values()) for part in (key, *re.split("[,.]", key))}
        left = [key for key in table.columns if key not in named]
        parts = [f"{role} from {self._titles(keys)}" for role, keys in used.items() if keys]
        return f"{facts}; {'; '.join(parts)}{f'; not used: {self._titles(left)}' if left else ''}."

    def _titles(self, keys: list[str]) -> str:
        more = f" and {len(keys) - 12} more" if len(keys) > 12 else ""
        return harmless(", ".join(self.table.columns.get(key, key) for key in keys[:12])) + more


def open_table(
    origin: Any,
    arguments: ReadingArguments,
    pairs: bool | None = None,
    *,
    name: str = "the data",
    labelled: bool = True,
    form: str | None = None,
) -> Table:
    """A path, or a Python object of rows or trees that messages call `name`.

    Only a file that need not be `labelled` can be lines of text. `form` is "text", "table" or "trees", for no guess.
    """
    if not isinstance(origin, str | os.PathLike):
        return _table_of_object(origin, name, arguments)
    path = Path(origin)
    known = known_names(arguments)
    header = _header(arguments)
    if path.is_dir():
        return _table_of_folder(path, arguments.encoding, labelled)
    if is_pipe(path) and not labelled and form in (None, "text"):
        file = TextFile(path, arguments.encoding or "utf-8")
        return table_of_lines(file, file.raw_lines(), bool(pairs))
    if is_mail(path):
        return _table_of_mail(path, arguments, labelled)
    if table := read_binary_table(path, header, known):
        return table
    file = TextFile.open(path, arguments.encoding)
    match form or _find_form(file, arguments, pairs, labelled):
        case "text":
            return table_of_lines(file, file.raw_lines(), bool(pairs))
        case "trees":
            rows = tree_rows(file, resume=not labelled)
            return _table_of_trees(str(path), rows, arguments, pairs, f"{file.encoding_name}, trees")
        case "fasttext":
            return fasttext_table(file)
        case "columns":
            return column_table(file)
        case "webanno":
            return webanno_table(file)
        case "rasa":
            return markdown_table(file)
    return read_table(file, _delimiter(arguments), header, known)


def _find_form(file: TextFile, arguments: ReadingArguments, pairs: bool | None, labelled: bool) -> str:
    """A file is read as its name says, and only what the name leaves open is guessed from its first lines.

    The names .csv and .tsv leave a little open: WebAnno, columns of tags and fastText lines are saved under them too.
    """
    suffix = next((suffix.lower() for suffix in reversed(file.path.suffixes) if suffix.lower() in SUFFIXES), "")
    is_delimited = suffix in (".csv", ".tsv") or bool(arguments.delimiter)
    if holds_json(file) or (suffix in TABLE_SUFFIXES and not is_delimited):
        return "table"
    if labelled and file.path.suffix == ".ann":
        raise ValueError(f"{file.path} has brat's spans for one text. Name the folder that holds all such files.")
    if labelled and holds_webanno(file):
        return "webanno"
    if labelled and holds_tagged_columns(file):
        return "columns"
    if is_delimited:
        return "fasttext" if all(leading_labels(file)) else "table"
    if holds_trees(file):
        return "trees"
    if labelled and suffix in COLUMN_SUFFIXES:
        return "columns"
    if labelled and holds_markdown(file):
        return "rasa"
    if holds_fasttext(file) or (labelled and leading_labels(file)[0]):
        return "fasttext"
    must_be_table = labelled or has_suffix(file.path) or _header(arguments)
    return "table" if must_be_table or _looks_like_table(file, pairs, known_names(arguments)) else "text"


def _table_of_folder(folder: Path, encoding: str | None, labelled: bool) -> Table:
    if labelled and (table := brat_table(folder, encoding)):
        return table
    return sequence_table(folder, encoding) or folder_table(folder, encoding)


def _table_of_mail(path: Path, arguments: ReadingArguments, labelled: bool) -> Table:
    if labelled and not arguments.label_column:
        raise ValueError(
            f"{path} is mail, which has no labels. Give a folder with a mailbox or a subfolder for each class, "
            "or name the header that holds the label, as in --label_column X-Label."
        )
    return mail_table(path, arguments.encoding, arguments.label_column if labelled else None)


def read_examples(origin: Any, arguments: ReadingArguments, pairs: bool) -> Reader:
    """The texts of any file, without their labels."""
    return Reader(open_table(origin, arguments, pairs, labelled=False), arguments, pairs)


def _one_for_each_task(annotations: Iterator[Example]) -> Iterator[Example]:
    """The annotations of one task share its place. If their labels differ, the task is a bad row."""
    for _, group in groupby(annotations, key=lambda example: (example.place, example.texts)):
        examples = list(group)
        labelled = [example for example in examples if example.label] or examples
        labels = {frozenset(one.label) if isinstance(one.label, tuple) else one.label for one in labelled}
        yield labelled[0] if len(labels) == 1 else labelled[0]._replace(problem="the annotations disagree")


def _marking_totals(examples: Iterator[Example]) -> Iterator[Example]:
    """A last row is a bad one if its number is the sum of those above it, or if its text says that it sums them up."""
    total, largest, summed = 0.0, 0.0, 0
    for example, following in pairwise(chain(examples, [None])):
        assert example is not None
        if number := as_number(example.label) if isinstance(example.label, str) else None:
            is_sum = summed >= _FEWEST_SUMMED and abs(number) > largest and isclose(number, total, rel_tol=1e-3)
            if following is None and (is_sum or _TOTAL.fullmatch(str(example.texts[0]))):
                example = example._replace(problem=f"this last row sums up the others as {example.label}. Remove it.")
            total, largest, summed = total + number, max(largest, abs(number)), summed + 1
        yield example


def _header(arguments: ReadingArguments) -> bool | None:
    choices = {"auto": None, "true": True, "false": False}
    if (header := str(arguments.header).lower()) not in choices:
        raise ValueError(f"--header is {arguments.header}; it must be auto, true or false.")
    return choices[header]


def _delimiter(arguments: ReadingArguments) -> str | None:
    delimiter = "\t" if arguments.delimiter in ("tab", "\\t") else arguments.delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"--delimiter is {delimiter!r}; it must be one character, such as ';', or `tab`.")
    return delimiter


def _looks_like_table(file: TextFile, pairs: bool | None, known: set[str]) -> bool:
    """Whether it has a header with a usual name, or more tabs on every line than a text or a pair has."""
    lines = [line for line in file.head.splitlines()[:20] if line.strip()]
    names = [name.strip('"') for name in re.split("[\t,;|]", lines[0])] if lines else []
    has_header = len(names) > 1 and not any(name.startswith(" ") or is_sentence(name) for name in names)
    has_tabs = len(lines) > 1 and all(line.strip().count("\t") > bool(pairs) for line in lines)
    return has_tabs or (has_header and not known.isdisjoint(map(column_key, names)))


def _table_of_object(origin: Any, name: str, arguments: ReadingArguments) -> Table:
    if hasattr(origin, "iterrows") or hasattr(origin, "features"):
        return table_of_records(name, origin)
    rest = iter(origin)
    if (first := next(rest, None)) is None:
        raise ValueError(f"{name} has no rows. Give rows with named columns, or trees.")
    if isinstance(first, Tree):
        rows = (Row(f"{name}, tree {number}", {"text": tree}) for number, tree in enumerate(chain([first], rest), 1))
        return _table_of_trees(name, rows, arguments, False, "trees")
    if not isinstance(first, Mapping):
        raise ValueError(f"{name} holds a {type(first).__name__}. Give rows with named columns, or trees.")
    return table_of_records(name, chain([first], rest))


def _table_of_trees(
    source: str, rows: Iterable[Row], arguments: ReadingArguments, pairs: bool | None, form: str
) -> Table:
    """A tree's label is a CoNLL-U comment or, in brackets, its root's. Pairs are trees two by two."""

    def complete(rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            alone = Row(row.place, {}, "this last tree has no partner. A pair model takes trees two by two.")
            second = next(rows, alone) if pairs else row
            if row.problem or second.problem:
                yield row if row.problem else second
                continue
            tree = row.tree()
            from_root = tree.labels[-1] if tree.kind == "constituency" else None
            label = tree.metadata.get(arguments.label_column or "label", from_root)
            yield Row(row.place, {"text": tree, **({"text_pair": second.tree()} if pairs else {}), "label": label})

    names = ["text", "text_pair"][: 1 + bool(pairs)]
    return Table(source, form, {name: name for name in [*names, "label"]}, complete(iter(rows)), is_fixed=True)


def _text(name: str, cell: Any) -> str | Tree:
    if isinstance(cell, Tree):
        return cell
    if isinstance(cell, list | dict | bytes):
        raise ValueError(f"{name} is {'not UTF-8' if isinstance(cell, bytes) else 'a ' + type(cell).__name__}: no text")
    text = "" if cell is None else str(cell).strip()
    if is_blank(text):
        raise ValueError(f"{name} is empty")
    return text


def _tree(name: str, cell: Any, labelled: bool) -> Tree:
    if isinstance(text := _text(name, cell), Tree):
        return text
    return Tree.join([row.tree() for row in read_brackets(enumerate(text.split("\n"), 1), name, labelled)])


def _letters(text: str) -> list[str]:
    return list(filter(str.isalnum, normalize(text, lower=True)))
