"""`predict` on files: which inputs go to which output, what is finished already, and what may be replaced."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..formats.tables import holds_json_lines
from ..formats.writing import check_name, form_of, refuse_inputs, split_compression
from .inputs import files_in
from .job_records import Record, digest_of, read_record, write_record


class Part:
    """One output, and its inputs.

    Without `overwrite`, it replaces only a file that `predict` made from the same inputs, and that nobody has edited.
    """

    def __init__(self, inputs: Sequence[Path], output: Path, overwrite: bool) -> None:
        self.inputs = inputs
        self.output = output
        self.overwrite = overwrite
        self._digests: dict[Path, str] = {}
        self._earlier: Record | None = None

    @property
    def form(self) -> str:
        form = form_of(self.output)
        assert form is not None
        return form

    def digest_inputs(self) -> dict[Path, str]:
        """Each input's digest. It is taken once, before the rows are read, so that a later change is noticed."""
        if not self._digests:
            self._digests = {path.resolve(): digest_of(_contents(path)) for path in self.inputs}
        return self._digests

    def check_output(self) -> None:
        """Looks at any file that has the output's name, and raises if that may not be replaced."""
        if not self.output.exists():
            return
        record = read_record(self.output)
        is_intact = record is not None and record.digest == digest_of([self.output])
        self._earlier = record if is_intact else None
        if self.overwrite:
            return
        if record and record.is_outdated:
            problem = "was written by an earlier release, which did not note from which files"
        elif record is None or not is_intact:
            problem = "exists, and is not as predict left it"
        else:
            lost = self._left_out(record)
            if not lost:
                return
            problem = f"holds the rows of {lost[0]}, which would be lost"
        raise FileExistsError(f"{self.output} {problem}. Choose another --output, or pass --overwrite.")

    def finished_counts(self, settings: str) -> Counter[str] | None:
        """The counts of an earlier run, if it made this output from the same rows with the same settings."""
        record = self._earlier
        if record is None or record.settings != settings:
            return None
        has_same_inputs = list(record.inputs.values()) == list(self.digest_inputs().values())
        return record.counts if has_same_inputs else None

    def record(self, settings: str, counts: Counter[str], draft: Path) -> None:
        """Write the output's record. This is called just before `draft` takes the output's name."""
        self.check_output()  # Another job may have written the output in the meantime.
        write_record(self.output, Record(self.digest_inputs(), settings, digest_of([draft]), counts))

    def _left_out(self, record: Record) -> list[Path]:
        """The record's inputs that are not among this part's, neither by their paths nor by their contents."""
        digests = self.digest_inputs()
        contents = set(digests.values())
        return [path for path, digest in record.inputs.items() if path not in digests and digest not in contents]


def plan(inputs: Mapping[Path, Path], output: Path, *, overwrite: bool) -> list[Part]:
    """`output` is one file, or a folder for an output for each input, or `folder/*.parquet` for another form."""
    if output.name.startswith("*") and output.name != "*":
        check_name(output)
        ending = output.name.removeprefix("*")
        parts = [Part([path], output.parent / _with_ending(name, ending), overwrite) for path, name in inputs.items()]
    elif output.suffix and not output.is_dir():
        check_name(output)
        parts = [Part(list(inputs), output, overwrite)]
    else:
        folder = output.parent if output.name == "*" else output
        parts = [Part([path], folder / _own_name(path, name), overwrite) for path, name in inputs.items()]
        for part, name in zip(parts, inputs.values(), strict=True):
            _refuse_former_output(part, folder / _with_ending(name, ".jsonl"))
            _refuse_former_output(part, folder / name.with_suffix(".jsonl"))
    twice = [path for path, count in Counter(part.output for part in parts).items() if count > 1]
    if twice:
        first, second, *_ = (part.inputs[0] for part in parts if part.output == twice[0])
        raise ValueError(
            f"{first} and {second} would both be written to {twice[0]}. "
            "Write one file for all, or give a folder above both and rename any that differ only in their endings."
        )
    refuse_inputs((part.output for part in parts), inputs)
    for part in parts:
        part.check_output()
    return parts


def _contents(path: Path) -> list[Path]:
    """The files that make up an input. A folder of texts may also hold outputs, which are left out."""
    return [file for file in files_in(path) if not read_record(file)] if path.is_dir() else [path]


def _own_name(path: Path, name: Path) -> Path:
    """The input's name, unless its form cannot be written. Then it becomes JSON Lines, with the same compression."""
    plain, compression = split_compression(name)
    is_json_document = plain.suffix.lower() == ".json" and not holds_json_lines(path)
    return name if form_of(name) and not is_json_document else _with_ending(name, f".jsonl{compression}")


def _with_ending(name: Path, ending: str) -> Path:
    plain, _ = split_compression(name)
    return plain.with_name(plain.stem + ending)


def _refuse_former_output(part: Part, former: Path) -> None:
    """An earlier release gave some outputs other names. Going on beside those would put their rows there twice."""
    if former == part.output or not former.exists():
        return
    record = read_record(former)
    if record and record.is_outdated:
        raise FileExistsError(
            f"{former} was written by an earlier release, and that output is now called {part.output.name}. "
            "Move it away, or choose another --output."
        )
