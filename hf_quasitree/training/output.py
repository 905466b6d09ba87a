"""A run's output folder: checking and locking it, saving steps and the finished model in it, and publishing that."""

from __future__ import annotations

import json
import logging
import shutil
from collections.abc import Collection
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard
from transformers import PrinterCallback, ProgressCallback, TrainingArguments

from ..data.prepared_corpus import PreparedCorpus
from ..evaluation.report import REPORT_FILES, write_report
from ..evaluation.review import Review
from ..loop.progress import Progress
from ..loop.resuming import find_resume, saved_steps
from ..loop.trainer import QuasiTreeTrainer
from ..messages import say
from ..models.processing_quasitree import QuasiTreeProcessor
from ..planning.saved_plan import RunRecord, SavedPlan
from ..publishing.uploads import publish
from ..storage.folders import PREPARED_FILES, RESULTS, files_to_write, holds_model, locked, our_files, swapped_in
from ..storage.markers import MANIFEST

logger = logging.getLogger(__name__)

Results = dict[str, Any]
"""The contents of `all_results.json`, which `train` also returns."""


class Output:
    """A context manager that locks the folder for this run. It raises on entry if the run would destroy files.

    Args:
        training: Its `output_dir` is the folder.
        overwrite: Whether an earlier run's files may be replaced. Files that are not ours never are.
        keep_steps: Whether the `checkpoint-STEP` folders stay once the run has finished.
        prepare_only: Whether the run will save prepared data, and not a model.
        data: The value of `--data`. It may be this very folder, whose prepared data is then kept.
    """

    def __init__(
        self,
        training: TrainingArguments,
        *,
        overwrite: bool,
        keep_steps: bool,
        prepare_only: bool = False,
        data: str | None = None,
    ) -> None:
        self.training = training
        self.folder = Path(training.output_dir)
        self.overwrite = overwrite
        self.keep_steps = keep_steps
        self.prepare_only = prepare_only
        holds_data = data is not None and Path(data).resolve() == self.folder.resolve() and not prepare_only
        self.kept = PREPARED_FILES if holds_data else set()
        self.repo: str | None = None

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

    def train(self, trainer: QuasiTreeTrainer, plan: SavedPlan) -> Results:
        """Runs the training loop, and saves the plan with each step. It resumes only a step that has the same plan."""
        step = find_resume(self.training.resume_from_checkpoint, self.training)
        if step:
            plan.refuse_other_run(Path(step), trainer.model.config)
            logger.info(f"Resuming from {step}.")
        elif self.training.should_save:
            self._clear_steps()
        trainer.remove_callback(PrinterCallback)
        trainer.remove_callback(ProgressCallback)
        trainer.add_callback(RunRecord(plan.as_record()))
        with closing(Progress()) as progress:  # It closes after an error too, whose message then has its own line.
            trainer.add_callback(progress)
            return dict(trainer.train(resume_from_checkpoint=step).metrics)

    def save_prepared(self, prepared: PreparedCorpus) -> None:
        if not self.training.should_save:
            return
        with swapped_in(self.folder, outdated=self._our_files()) as stage:
            prepared.save(stage)
        self._clear_steps()
        logger.info(f"Prepared. Train with the same flags and --data {self.folder}.")

    def save(self, trainer: QuasiTreeTrainer, card: ModelCard, results: Results, review: Review | None = None) -> None:
        """Saves the finished model, whole or not at all. With a `review`, it also writes the report."""
        with swapped_in(self.folder, outdated=self._our_files() - self.kept) as stage:
            trainer.model.save_pretrained(stage)
            QuasiTreeProcessor(trainer.processing_class).save_pretrained(stage)
            card.save(stage / "README.md")
            (stage / RESULTS).write_text(json.dumps(results, indent=2, sort_keys=True) + "\n", encoding="utf-8")
            if review:
                write_report(review, stage / REPORT_FILES[0], self.folder.resolve().name)
        if not self.keep_steps:
            self._clear_steps()
        if self.training.push_to_hub and trainer.is_world_process_zero():
            self.repo = trainer.hub_model_id

    def publish_if_asked(self) -> None:
        """Uploads what `save` saved, if `--push_to_hub` was given. The report quotes the data, so it stays here."""
        if self.repo:
            published = publish(
                self.folder, self.repo, token=self.training.hub_token, revision=self.training.hub_revision
            )
            say(f"Published to {published.repo_url}")

    def _our_files(self) -> set[str]:
        names = our_files(self.folder)
        return names | set(REPORT_FILES) if RESULTS in names else names

    def _refuse_others_files(self, needed: Collection[str]) -> None:
        not_ours = [self.folder / name for name in {*needed} - self._our_files()]
        taken = [path for path in not_ours if path.exists()]
        taken += [step for step in saved_steps(self.folder) if any(step.glob("[!.]*")) and not our_files(step)]
        if taken:
            raise FileExistsError(
                f"{min(taken)} is not from hf_quasitree, and the run would replace it. Move it, or choose another "
                "--output_dir."
            )

    def _refuse_earlier_run(self, *, may_hold_data: bool) -> None:
        steps = saved_steps(self.folder)
        resume = self.training.resume_from_checkpoint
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
