"""The flags that say which model to train, and how."""

from dataclasses import dataclass
from typing import Literal

from ..data.arguments import DataArguments, flag

BASE_VECTORS = "base"
"""The value of `--vectors` that starts a model from the packaged base."""


@dataclass(frozen=True)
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
    unlabelled: list[str] | None = flag(None, "Files of texts or pairs: for the teacher to label, or else for you.")
    augmented_copies: int | None = flag(
        None, "Altered copies of each row to label. Default: up to 5, with no --unlabelled."
    )
    teacher_labels: list[str] | None = flag(None, "The data's label for each of the teacher's.")
    text_noise: bool = flag(False, "Add typos, greetings and mail's clutter to the texts. Default: on from a base.")
    linear_path: bool = flag(False, "Add a linear model over n-grams, weighed on dev. Default: on from a base.")
    skip_baselines: bool = flag(False, "Leave out the majority and TF-IDF baselines.")
    overwrite_output_dir: bool = flag(False, "Replace the checkpoints in --output_dir.")


@dataclass(frozen=True)
class Request:
    """What the user's flags, and any checkpoint, prepared folder or resumed run, decide before a recipe is chosen."""

    model: ModelArguments
    data: DataArguments
    given: frozenset[str]
    """The names of the flags that the user gave."""
    switched_on: frozenset[str]
    """Those of them whose value is not false or empty."""
    has_base_shape: bool | None
    """Whether the checkpoint, or the run that is resumed, has the shape of a base. None if there is neither."""
