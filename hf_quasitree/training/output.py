"""A run's output folder, from the check before any work to the published checkpoint."""

from __future__ import annotations

import json
import logging
import shutil
from collections.abc import Collection, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard
from transformers import PrinterCallback, ProgressCallback

from ..configuration.base import own_fields
from ..evaluation.report import REPORT_FILES, write_report
from ..evaluation.review import Review
from ..loop.resuming import RunRecord, find_resume, saved_steps
from ..messages import say
from ..models.processing_quasitree import QuasiTreeProcessor
from ..publishing.uploads import publish
from ..storage.folders import PREPARED_FILES, RESULTS, files_to_write, holds_model, locked, our_files, swapped_in
from ..storage.markers import MANIFEST
from .summary import Progress

logger = logging.getLogger(__name__)


class Output:
    """A context in which the run alone writes its folder. It refuses one where the run would destroy something.

    Args:
        training: The run's `TrainingArguments`.
        overwrite: Whether an earlier run's files may go. Other files never do.
        prepare_only: Whether the run leaves prepared data and not a model.
        data: Where its data is, which may be this very folder.
        keep_steps: Whether the `checkpoint-STEP` folders stay once the run is finished.
    """

    def __init__(
        self, training: Any, *, overwrite: bool, keep_steps: bool, prepare_only: bool = False, data: str | None = None
    ) -> None:
        self.training, self.folder = training, Path(training.output_dir)
        self.overwrite, self.keep_steps, self.prepare_only = overwrite, keep_steps, prepare_only
        holds_data = data is not None and Path(data).resolve() == self.folder.resolve() and not prepare_only
        self.kept = PREPARED_FILES if holds_data else set()

    def __enter__(self) -> Output:
        if self.folder.is_file():
            raise FileExistsError(f"{self.folder} is a file. Name a folder as --output_dir.")
        with ExitStack() as lock, self.training.main_process_first(desc="checking the folder"):
            if self.training.should_save:
                lock.enter_context(locked(self.folder))
            needed = files_to_write(prepared=self.prepare_only)
            self._refuse_others_files(needed if self.prepare_only else {*needed, *REPORT_FILES})
            if not self.overwrite:
                self._refuse_earlier_run(may_hold_data=self.prepare_only or bool(self.kept))
            self._lock = lock.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def train(self, trainer: Any, record: Mapping[str, Any]) -> dict[str, Any]:
        """Train or resume, with one progress bar. `record` has what a resume must not change, beside the config."""
        fixed, config = RunRecord(record), trainer.model.config
        if checkpoint := find_resume(self.training.resume_from_checkpoint, self.training):
            fields = {name: getattr(config, name) for name in own_fields(config) if name != "format_version"}
            fixed.check(Path(checkpoint), fields)
            logger.info(f"Resuming from {checkpoint}.")
        elif self.training.should_save:
            self._clear_steps()
        for stock in (PrinterCallback, ProgressCallback):
            trainer.remove_callback(stock)
        with closing(Progress()) as progress:  # After an error too, so that its message gets a line of its own.
            for callback in (fixed, progress):
                trainer.add_callback(callback)
            return dict(trainer.train(resume_from_checkpoint=checkpoint).metrics)

    def save_prepared(self, prepared: Any) -> None:
        with swapped_in(self.folder, outdated=self._our_files()) as stage:
            prepared.save(stage)
        self._clear_steps()

    def save(self, trainer: Any, card: ModelCard, results: Mapping[str, Any], review: Review | None = None) -> None:
        """With a `review`, also the report, which quotes the data and so is never published."""
        with swapped_in(self.folder, outdated=self._our_files() - self.kept) as stage:
            trainer.model.save_pretrained(stage)
            QuasiTreeProcessor(trainer.processing_class).save_pretrained(stage)
            card.save(stage / "README.md")
            (stage / RESULTS).write_text(json.dumps(results, indent=2, sort_keys=True) + "\n", encoding="utf-8")
            if review:
                write_report(review, stage / REPORT_FILES[0], self.folder.resolve().name)
        if not self.keep_steps:
            self._clear_steps()

    def publish_if_asked(self, trainer: Any) -> None:
        if self.training.push_to_hub and trainer.is_world_process_zero():
            access = {"token": self.training.hub_token, "revision": self.training.hub_revision}
            say(f"Published to {publish(self.folder, trainer.hub_model_id, **access).repo_url}")

    def _our_files(self) -> set[str]:
        names = our_files(self.folder)
        return names | set(REPORT_FILES if RESULTS in names else ())

    def _refuse_others_files(self, needed: Collection[str]) -> None:
        taken = [path for name in {*needed} - self._our_files() if (path := self.folder / name).exists()]
        taken += [step for step in saved_steps(self.folder) if any(step.glob("[!.]*")) and not our_files(step)]
        if taken:
            raise FileExistsError(
                f"{min(taken)} is not from hf_quasitree, and the run would replace it. Move it, or choose another "
                "--output_dir."
            )

    def _refuse_earlier_run(self, *, may_hold_data: bool) -> None:
        steps, resume = saved_steps(self.folder), self.training.resume_from_checkpoint
        was_cut_off = resume and steps and not (self.folder / RESULTS).exists()
        if holds_model(self.folder) and not was_cut_off:
            problem = "holds a finished checkpoint. Choose another --output_dir"
        elif steps and not resume:
            problem = "holds an unfinished run. Pass --resume_from_checkpoint latest"
        elif (self.folder / MANIFEST).exists() and not may_hold_data:
            problem = "holds prepared data. Choose another --output_dir"
        else:
            return
        raise FileExistsError(f"{self.folder} {problem}, or pass --overwrite_output_dir.")

    def _clear_steps(self) -> None:
        for step in saved_steps(self.folder):
            shutil.rmtree(step)


def asks_for_steps(given: Collection[str]) -> bool:
    """Whether a user who gave these flags cares about the `checkpoint-STEP` folders themselves."""
    return not {"save_strategy", "save_steps", "save_total_limit"}.isdisjoint(given)
