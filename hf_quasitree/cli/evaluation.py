"""The work of `evaluate`: from its flags to what it prints and writes."""

from __future__ import annotations

import argparse
import json
import logging
from pathlib import Path
from typing import Any

from ..data.arguments import ReadingArguments
from ..data.examples import BadRows, Example
from ..data.reading import read_examples
from ..evaluation import scoring
from ..evaluation.comparison import Comparison, compare
from ..evaluation.comparison_report import describe_comparison, render_comparison
from ..evaluation.report import write_report
from ..evaluation.review import Review
from ..evaluation.shared_labels import SharedLabels
from ..formats.pages import write_page
from ..serving.labelled_files import has_labels, heads_to_score, labelled_examples, read_renames
from ..serving.loading import load
from ..tasks.heads import Heads, Outputs
from .figures import describe_figures
from .options import open_checkpoint

logger = logging.getLogger(__name__)


class Evaluation:
    def __init__(self, flags: argparse.Namespace) -> None:
        self.flags = flags
        self.reading = ReadingArguments.of(flags)
        self.bad_rows = BadRows(flags.skip_bad_rows)
        self.model = open_checkpoint(load, flags)
        self.models = [self.model]
        """The one that is scored, and then any older one."""
        if flags.against:
            self.models.append(
                load(flags.against, parser=flags.parser, device=flags.device, truncation=flags.truncation)
            )
        self.classifies_pairs = self.model.pairs and bool(self.model.heads.class_names)
        if flags.plot and not self.classifies_pairs:
            raise ValueError("--plot is for models that classify pairs. Leave it out.")
        if self.model.pairs != self.models[-1].pairs:
            raise ValueError("One of the two models reads pairs, and the other single texts. Evaluate each on its own.")

    def run(self) -> None:
        if self._only_lists_changes():
            self._list_changes()
        else:
            self._score()

    def _only_lists_changes(self) -> bool:
        flags = self.flags
        asks_for_labels = flags.label_column or flags.train_file or flags.plot or flags.off_topic is not None
        if asks_for_labels or not flags.against:
            return False
        heads = (model.heads for model in self.models)
        return not any(has_labels(flags.file, own, self.model.pairs, self.reading, flags.labels) for own in heads)

    def _list_changes(self) -> None:
        flags = self.flags
        logger.info(f"{flags.file} has none of the models' labels. If a column holds them, pass --label_column.")
        shared = self._shared_labels(self.model.heads)
        examples = list(self.bad_rows.without(read_examples(flags.file, self.reading, self.model.pairs)))
        used, new, old = self._predict(examples, shared)
        comparison = compare(shared, scoring.as_unlabelled_rows(used), new, old)
        self._print({"examples": len(used), "skipped": self.bad_rows.count}, "", comparison)
        if flags.report:
            write_page(flags.report, f"{_title(flags.checkpoint)}: what changed", [self._render(comparison)])
            logger.info(f"Wrote {flags.report}.")

    def _score(self) -> None:
        flags = self.flags
        shared = self._shared_labels(heads_to_score(flags.file, self.model.heads, self.reading))
        heads = shared.heads
        examples = self._read(flags.file, heads, self.bad_rows, flags.off_topic)
        off_topic = [example for example in examples if example.label is None]
        on_topic = [example for example in examples if example.label is not None]
        train = None
        if flags.train_file:
            train = scoring.as_rows(self._read(flags.train_file, heads, BadRows(flags.skip_bad_rows)), heads)
        unseen = scoring.not_among(on_topic, train) if train else on_topic

        used, new, old = self._predict(unseen, shared)
        rows = scoring.as_rows(used, heads)
        has_thresholds = self.model._has_thresholds
        review = scoring.review_checkpoint(heads, rows, new, flags.file.name, train, has_thresholds=has_thresholds)
        if off_topic:
            _, of_off_topic, _ = self._predict(off_topic, shared)
            review = scoring.with_off_topic(review, of_off_topic.logits)
        comparison = compare(shared, rows, new, old) if flags.against else None

        results: dict[str, Any] = {"examples": len(used), "skipped": self.bad_rows.count}
        if train:
            results["also_in_training"] = len(on_topic) - len(unseen)
        results |= self._figures(review, heads)
        self._print(results, describe_figures(results), comparison)
        if flags.plot:
            scoring.plot_bands(results["by_edit_distance"], flags.plot)
        if flags.report:
            self._write_report(review, comparison)

    def _shared_labels(self, heads: Heads) -> SharedLabels:
        """With no older model, they are simply the model's own."""
        return SharedLabels(heads, self.models[-1].heads, read_renames(self.flags.labels))

    def _read(self, path: Path, heads: Heads, bad_rows: BadRows, off_topic: list[str] | None = None) -> list[Example]:
        return labelled_examples(path, heads, self.model.pairs, self.reading, bad_rows, self.flags.labels, off_topic)

    def _predict(self, examples: list[Example], shared: SharedLabels) -> tuple[list[Example], Outputs, Outputs]:
        """The examples that could be used, and the outputs of the new model and of the old one."""
        used, outputs = scoring.predict_examples(self.models, examples, self.bad_rows, reparse=self.flags.reparse)
        return used, shared.of_new(outputs[0]), shared.of_old(outputs[-1])

    def _figures(self, review: Review, heads: Heads) -> dict[str, Any]:
        figures = review.figures | review.results()
        if not heads.spans and heads.task.is_binary:
            figures["f1_label"] = heads.labels[1]
        if self.classifies_pairs and review.text:
            figures["by_edit_distance"] = scoring.by_edit_distance(review.text)
        return figures

    def _print(self, results: dict[str, Any], figures: str, comparison: Comparison | None) -> None:
        if self.flags.json:
            print(json.dumps(results | ({"against": comparison.results()} if comparison else {}), indent=2))
        else:
            print(*filter(None, [figures, comparison and describe_comparison(comparison)]), sep="\n\n")

    def _write_report(self, review: Review, comparison: Comparison | None) -> None:
        page = self.flags.report
        opening = [self._render(comparison)] if comparison else []
        written = write_report(review, page, _title(self.flags.checkpoint), f"{page.stem}-mislabelled.csv", opening)
        logger.info(f"Wrote {' and '.join(map(str, written))}.")

    def _render(self, comparison: Comparison) -> str:
        flags = self.flags
        return render_comparison(comparison, _title(flags.checkpoint), _title(flags.against), flags.file.name)


def _title(checkpoint: str | None) -> str:
    return Path(checkpoint).resolve().name if checkpoint else "The packaged sentiment model"
