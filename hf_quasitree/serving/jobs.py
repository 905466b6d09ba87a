"""`predict` on files: which inputs go to which output, what is finished already, and what may be replaced."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..formats.tables import holds_json_lines
from ..formats.writing import check_name, form_of, refuse_inputs, split_compression
from .inputs import files_in
from .job_records import Record, digest_of, read_record, write_record


@dataclass
class Part:
    """One output, and its inputs.

    Without `overwrite`, it replaces only a file that `predict` made from the same inputs, and that nobody has edited.
    """

    inputs: Sequence[Path]
    output: Path
    overwrite: bool

    @property
    def form(self) -> str:
        form = form_of(self.output)
        assert form is not None
        return form

    @cached_property
    def digests(self) -> dict[Path, str]:
        """Those of the inputs, as they were when this was first asked for."""
        return {path.resolve(): digest_of(_contents(path)) for path in self.inputs}

    def note_inputs(self) -> None:
        """Called before they are read, so that one that changes during the job does not count as finished."""
        _ = self.digests

    def finished_counts(self, settings: str) -> Counter[str] | None:
        """The counts of an earlier run, if it made this output from the same rows with the same settings."""
        record = self._earlier
        if record is None or record.settings != settings:
            return None
        return record.counts if list(record.inputs.values()) == list(self.digests.values()) else None

    def check_replacing(self) -> None:
        if self.overwrite or not self.output.exists():
            return
        if (record := self._earlier) is None:
            written = read_record(self.output)
            if written and written.is_outdated:
                cause = "was written by an earlier release, which did not note from which files"
            else:
                cause = "is not as predict left it"
            raise FileExistsError(f"{self.output} exists, and {cause}. Move it, or pass --overwrite.")
        contents = set(self.digests.values())
        for path, digest in record.inputs.items():
            if path not in self.digests and digest not in contents:
                raise FileExistsError(
                    f"{self.output} holds the rows of {path}, which would be lost. "
                    "Choose another --output, or pass --overwrite."
                )

    def record(self, settings: str, counts: Counter[str], draft: Path) -> None:
        """Called just before `draft` takes the output's name. Another job may have written that in the meantime."""
        vars(self).pop("_earlier", None)
        self.check_replacing()
        write_record(self.output, Record(self.digests, settings, digest_of([draft]), counts))

    @cached_property
    def _earlier(self) -> Record | None:
        """The output's record, if the output is still as that describes it."""
        record = read_record(self.output)
        is_intact = record is not None and self.output.is_file() and record.digest == digest_of([self.output])
        return record if is_intact else None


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
    if twice := [path for path, count in Counter(part.output for part in parts).items() if count > 1]:
        first, second, *_ = (part.inputs[0] for part in parts if part.output == twice[0])
        raise ValueError(
            f"{first} and {second} would both be written to {twice[0]}. "
            "Write one file for all, or give a folder above both and rename any that differ only in their endings."
        )
    refuse_inputs((part.output for part in parts), inputs)
    for part in parts:
        part.check_replacing()
    return parts


def _contents(path: Path) -> list[Path]:
    """A folder of texts may also hold the output."""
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
    if former != part.output and former.exists() and (record := read_record(former)) and record.is_outdated:
        raise FileExistsError(
            f"{former} was written by an earlier release, and that output is now called {part.output.name}. "
            "Move it away, or choose another --output."
        )
