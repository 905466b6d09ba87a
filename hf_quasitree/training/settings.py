"""The settings of a run, built once: the recipe supplies the defaults, and the user's flags override them."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from transformers import TrainingArguments

from ..data.arguments import DataArguments, flag
from ..data.corpus import Corpus, Outline
from ..data.prepared import Prepared, read_corpus
from ..inference.predictor import Predictor
from .devices import device_flags
from .fine_tuning import inherit
from .flags import FlagParser, fields_for, read_overrides
from .recipes import TASKS, Recipe, are_pieces, find_recipe, refine
from .recipes_custom import custom_recipe
from .resuming import resumes_first_release

logger = logging.getLogger(__name__)


@dataclass
class ModelArguments:
    """Which model to train, and the parts of its recipe that `TrainingArguments` has no flag for."""

    model: Literal["quasi", "treelstm", "tbcnn", "mcsm"] | None = flag(None, "Default: by the task.")
    model_name_or_path: str | None = flag(None, "Fine-tune this checkpoint.")
    recipe: Literal["best", "paper"] = flag("best", "Our strongest settings, or the published ones.")
    config_overrides: str = flag("", "Config fields to change, as in hidden_size=100,num_hidden_layers=2.")
    embedding_learning_rate: float | None = flag(None, "The word tables' own learning rate.")
    muon_learning_rate: float = flag(0.0, "Update the hidden layers' matrices by Muon, at this rate. 0 is off.")
    optimizer_ladder: str = flag("", "Optimisers to move on to when dev stalls, as in adagrad:1e-2,sgd:3e-3.")
    ladder_patience: int = flag(5, "Evaluations with no gain before the next optimiser, or the end.")
    early_stopping_patience: int = flag(0, "Stop after this many evaluations with no gain on dev. 0 is off.")
    average_decay: float = flag(0.0, "Evaluate and save a moving average of the weights with this decay. 0 is off.")
    class_weights: bool = flag(False, "Weigh rare classes up. Default: on for imbalanced custom data.")
    tune_threshold: bool = flag(False, "Choose thresholds on dev. Default: on for a rare class or several labels.")
    calibrate: bool = flag(False, "Fit the scores on dev, so that 0.9 is right nine times in ten. Default: for custom.")
    teacher: str | None = flag(None, "Learn from this classifier's answers too: a Hub repo or a folder.")
    unlabelled: list[str] | None = flag(None, "Files of texts, or pairs, for the teacher to label.")
    augmented_copies: int | None = flag(
        None, "Altered copies of each row to label. Default: up to 5, with no --unlabelled."
    )
    teacher_labels: list[str] | None = flag(None, "The data's label for each of the teacher's.")
    implied_pairs: int = flag(0, "For qqp: draws, for each pair, of a new one whose label follows from the others'.")
    text_noise: bool = flag(False, "Add typos and greetings to the training texts. Default: on from a base.")
    linear_path: bool = flag(False, "Add a linear model over n-grams, weighed on dev. Default: on from a base.")
    skip_baselines: bool = flag(False, "Leave out the majority and TF-IDF baselines.")
    overwrite_output_dir: bool = flag(False, "Replace the checkpoints in --output_dir.")


_MAX_TAUGHT_EPOCHS = 6
_KINDS: tuple[Any, ...] = (ModelArguments, DataArguments, TrainingArguments)


@dataclass(frozen=True)
class Settings:
    dataset: str
    model: ModelArguments
    data: DataArguments
    training: TrainingArguments
    config: dict[str, Any]
    """The recipe's config fields."""
    overrides: dict[str, Any]
    """The user's, which win."""
    corpus: Corpus | None
    """The data, where it had to be read to choose the defaults."""
    base: Predictor | None
    """The checkpoint to fine-tune."""
    is_old_run: bool
    """Whether this goes on with a run that release 0.1.0 began."""

    @classmethod
    def from_command_line(cls, dataset: str, argv: Sequence[str]) -> Settings:
        return _make_settings(dataset, _parser(dataset).read_command_line(argv), None)

    @classmethod
    def from_values(cls, dataset: str, flags: Mapping[str, Any], splits: Mapping[str, Any] | None = None) -> Settings:
        """`splits` has custom data that comes from Python and not from files."""
        return _make_settings(dataset, _parser(dataset).read_values(flags), splits)


def _parser(dataset: str) -> FlagParser:
    return FlagParser(_KINDS, f"hf-quasitree train {dataset}")


def _make_settings(dataset: str, given: dict[str, Any], splits: Mapping[str, Any] | None) -> Settings:
    given = {"task": TASKS[dataset][0], "output_dir": f"out/{dataset}", **given}
    if given["task"] not in TASKS[dataset]:
        raise ValueError(f"--task {given['task']} is not a task of {dataset}. Choose {' or '.join(TASKS[dataset])}.")
    if "teacher" not in given and (idle := given.keys() & {"unlabelled", "augmented_copies", "teacher_labels"}):
        raise ValueError(f"--{min(idle)} is for learning from a teacher. Name one with --teacher.")
    if given.get("implied_pairs") and dataset != "qqp":
        raise ValueError("--implied_pairs needs labels that mean `duplicate`. Use `train qqp`, or leave it out.")
    is_old_run = resumes_first_release(given.get("resume_from_checkpoint"), given["output_dir"])
    if is_old_run:  # It knew no other default.
        given.setdefault("recipe", "best")
    chosen = argparse.Namespace(**asdict(ModelArguments()) | asdict(DataArguments()) | given, given=set(given))
    base = Predictor.load(chosen.model_name_or_path, device="cpu") if chosen.model_name_or_path else None
    inherited = inherit(base, chosen) if base else None
    vars(chosen).update(inherited.flags if inherited else {})

    recipe, corpus = _choose_recipe(dataset, chosen, splits)
    config, recipe_flags = refine(recipe, dataset) if chosen.recipe == "best" and not is_old_run else recipe
    defaults = _common_flags(dataset, chosen) | recipe_flags
    if inherited:
        config = {**config, **inherited.config}
        defaults.update(inherited.flags, vectors=None, parser=None)
    if chosen.data == "sample" and not are_pieces(chosen.vectors or recipe_flags.get("vectors")):
        # A few hundred rows need small batches, and have no pretrained vectors to freeze.
        defaults.update(per_device_train_batch_size=16, num_train_epochs=8)
        defaults.update({} if base else {"parser": "builtin", "vectors": "random"})
    if chosen.teacher and chosen.recipe == "best":  # An epoch then has several times as many rows.
        defaults["num_train_epochs"] = min(defaults["num_train_epochs"], _MAX_TAUGHT_EPOCHS)
    values = _fit_to_model(defaults | given)
    model, data, training = (kind(**fields_for(kind, values)) for kind in _KINDS)
    overrides = read_overrides(model.config_overrides)
    return Settings(dataset, model, data, training, config, overrides, corpus, base, is_old_run)


def _choose_recipe(dataset: str, chosen: Any, splits: Mapping[str, Any] | None) -> tuple[Recipe, Corpus | None]:
    """With the user's own data, if it had to be read for that."""
    if dataset != "custom":
        return find_recipe(dataset, chosen.task, chosen.model, chosen.recipe, chosen.tree), None
    if Prepared.is_at(chosen.data):
        facts = Prepared.read_manifest(Path(chosen.data))["facts"]
        if (made_for := facts["dataset"]) != "custom":
            raise ValueError(f"{chosen.data} was prepared for {made_for}. Run `hf-quasitree train {made_for}`.")
        chosen.vectors = chosen.vectors or facts["vectors"]
        return custom_recipe(Outline(*facts["outline"]), chosen), None
    corpus = read_corpus(dataset, DataArguments(**fields_for(DataArguments, vars(chosen))), splits)
    return custom_recipe(corpus.outline, chosen), corpus


def _common_flags(dataset: str, chosen: Any) -> dict[str, Any]:
    return {
        "language": "en",
        **device_flags(chosen.given),
        "calibrate": dataset == "custom",
        "per_device_eval_batch_size": 128,
        "train_sampling_strategy": "group_by_length",
        "eval_strategy": "epoch",
        "logging_strategy": "epoch",
        "save_strategy": "epoch",
        "save_total_limit": 2,
        "load_best_model_at_end": True,
        "metric_for_best_model": "pearson" if chosen.task == "relatedness" else "accuracy",
        "restore_callback_states_from_checkpoint": bool(chosen.early_stopping_patience),
        "report_to": "none",
    }


def _fit_to_model(values: dict[str, Any]) -> dict[str, Any]:
    """Tree-LSTM works level by level, so its graph, and the weights that it uses, change with a batch's trees."""
    is_treelstm = values["model"] == "treelstm"
    compiling = [name for name in values if name.startswith("torch_compile") and values[name]]
    if is_treelstm and compiling:
        logger.warning("Tree-LSTM cannot be one graph, so it trains without --torch_compile.")
        values = {name: value for name, value in values.items() if name not in compiling}
    return {"ddp_find_unused_parameters": is_treelstm, **values}
