"""A run's output folder, from the check before any work to the published checkpoint."""

from __future__ import annotations

import json
import logging
import shutil
from collections.abc import Collection, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard
from transformers import PrinterCallback, ProgressCallback

from ..evaluation.report import REPORT_FILES, write_report
from ..evaluation.review import Review
from ..hub.folders import MANIFEST, PREPARED_FILES, RESULTS, files_to_write, holds_model, our_files, swapped_in
from ..hub.publishing import publish
from ..messages import say
from ..models.configuration_base import own_fields
from ..models.processing_quasitree import QuasiTreeProcessor
from .resuming import RunRecord, find_resume, saved_steps
from .summary import Progress

logger = logging.getLogger(__name__)


class Output:
    """Refuses, when it is made, a folder where the run would destroy something.

    Args:
        training: The run's `TrainingArguments`.
        overwrite: Whether an earlier run's files may go. Other files never do.
        prepare_only: Whether the run leaves prepared data and not a model.
        data: Where its data is, which may be this very folder.
    """

    def __init__(self, training: Any, *, overwrite: bool, prepare_only: bool = False, data: str | None = None) -> None:
        self.training, self.folder = training, Path(training.output_dir)
        holds_data = data is not None and Path(data).resolve() == self.folder.resolve() and not prepare_only
        self.kept = PREPARED_FILES if holds_data else set()
        if self.folder.is_file():
            raise FileExistsError(f"{self.folder} is a file. Name a folder as --output_dir.")
        self._refuse_others_files(files_to_write(prepared=prepare_only) | set(() if prepare_only else REPORT_FILES))
        if not overwrite:
            self._refuse_earlier_run(may_hold_data=prepare_only or holds_data)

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
                write_report(review, stage / REPORT_FILES[0], results["data"]["name"])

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
