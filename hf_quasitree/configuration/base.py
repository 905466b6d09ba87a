"""The fields that all models share, and the checks that a stock config lacks."""

from dataclasses import fields
from difflib import get_close_matches
from functools import cache
from math import isfinite
from typing import Annotated, Any, Literal, get_args, get_origin

from huggingface_hub.dataclasses import type_validator
from transformers import PreTrainedConfig

from ..flat_code import CarriesCode
from ..migrations import upgrade_config
from ..packaged import FORMAT_VERSION

CALIBRATION_FIELDS = ("logit_scale", "logit_offsets", "thresholds", "familiar_from", "familiar_width")

# A field's rule is its type, what to call it in a message, and any further test of its value.
Count = Annotated[int, "a whole number from 0", lambda value: value >= 0]
Size = Annotated[int, "a whole number from 1", lambda value: value >= 1]
Rate = Annotated[float | int, "a number from 0 to less than 1", lambda value: 0 <= value < 1]
Weight = Annotated[float | int, "a number from 0", lambda value: value >= 0]
Scale = Annotated[float | int, "a number above 0", lambda value: value > 0]
Number = Annotated[float | int, "a number"]
Flag = Annotated[bool, "True or False"]
Numbers = Annotated[
    list[float | int] | None, "None or a list of numbers", lambda values: all(map(isfinite, values or ()))
]
Chances = Annotated[
    list[float] | None,
    "None or a list of numbers between 0 and 1",
    lambda values: all(0 < value < 1 for value in values or ()),
]
Name = Annotated[str | None, "None or a name"]
Names = Annotated[list[str] | None, "None or a list of names"]
Matching = Literal["absolute", "signed", "symmetric", "distance", "product"]

_STOCK_ARGUMENTS = (
    *("num_labels", "name_or_path", "torch_dtype", "attn_implementation", "output_attentions", "auto_map"),
    *("finetuning_task", "model_type"),
)


class SentenceModelConfig(CarriesCode, PreTrainedConfig):
    """A wrong value or a misspelt field is refused by name, also when it is assigned later.

    Args:
        word_inputs: "closed" looks whole words up. "open" reads any word, by its pieces and character n-grams.
        vocab_size: Rows in the table of words or pieces, the special tokens included.
        embedding_size: The table's width. Wider pretrained vectors are narrowed to it by PCA.
        table_bits: With open word inputs, 4 keeps the table in that many bits a number. It is then not trained.
        table_rows: How many rows a table in 4 bits has. The later pieces share those of the earlier ones.
        ngram_size: With open word inputs, the width of the table of character n-grams.
        ngram_buckets: That table's rows.
        linear_buckets: The rows of a linear model over n-grams whose logits are added. Training fits it last. 0 leaves
            it out. With closed word inputs it reads `input_ids`, so the classifier then takes no `inputs_embeds`.
        freeze_embeddings: Keep the table as it was loaded.
        unknown_word_rate: The share of training words that are read as unknown, to train that vector.
        exact_match_size: The width of the feature "this word is also in the other text". 0 leaves it out.
        alignment: Softly align the two texts of a pair.
        embedding_dropout: On the word vectors.
        hidden_dropout: Between layers.
        output_dropout: On the classifier's input.
        matching: How a pair's vectors a and b are joined: "absolute" is [a; b; |a - b|; a * b], "signed" has a - b
            instead, "symmetric" is [a + b; |a - b|; a * b], "distance" [a * b; |a - b|], and "product" a * b.
        classifier_hidden_size: The width of the classifier's hidden layer. 0 leaves it out.
        classifier_activation: That layer's activation.
        score_bins: With one label, predict the score as a distribution over 1 to `score_bins`. 0 regresses directly.
        score_mean: A directly regressed score is this plus `score_deviation` times the head's output.
        score_deviation: See `score_mean`.
        logit_scale: Calibration: the logits are multiplied by this. Further training removes it, and the next two.
        logit_offsets: Calibration: one number for each label, which is then added.
        thresholds: With several labels a row or two classes, the calibrated score from which each label is given.
        centres: How many directions among the sentence embeddings stand for what was trained on.
        familiar_from: The cosine to the nearest of those, below which a text counts as off-topic.
        familiar_width: Over about this range of cosines, the scores fall. 0 is off, as it is after further training.
        none_label: The label that an off-topic text gets. With None, only its score falls.
        doubts_unreadable: Treat a text as off-topic if most of it is in a script that the vocabulary lacks. Further
            training turns it off.
        same_label: For pairs, the class that a text gets with a copy of itself, whatever the network says.
        reranking: How an `Index` weighs its own score and this model's log-odds, and an offset.
        vocabulary_id: That of the tokenizer that belongs to the model. Batches from any other are refused. 0 takes all.
        format_version: The layout of the checkpoint.
    """

    word_inputs: Literal["closed", "open"] = "closed"
    vocab_size: Size = 30_000
    embedding_size: Size = 300
    table_bits: Literal[32, 4] = 32
    table_rows: Count = 0
    ngram_size: Size = 48
    ngram_buckets: Size = 32_768
    linear_buckets: Count = 0
    freeze_embeddings: Flag = False
    unknown_word_rate: Rate = 0.01
    exact_match_size: Count = 0
    alignment: Flag = False
    embedding_dropout: Rate = 0.0
    hidden_dropout: Rate = 0.0
    output_dropout: Rate = 0.0
    matching: Matching = "absolute"
    classifier_hidden_size: Count = 0
    classifier_activation: Literal["relu", "sigmoid"] = "relu"
    score_bins: Count = 0
    score_mean: Number = 0.0
    score_deviation: Scale = 1.0
    logit_scale: Scale = 1.0
    logit_offsets: Numbers = None
    thresholds: Chances = None
    centres: Count = 0
    familiar_from: Number = 0.0
    familiar_width: Weight = 0.0
    none_label: Name = None
    doubts_unreadable: Flag = False
    same_label: Name = None
    reranking: Numbers = None
    vocabulary_id: Count = 0
    format_version: Size = FORMAT_VERSION
    pad_token_id: Literal[0] = 0

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This checkpoint has format_version {self.format_version}; this code reads up to {FORMAT_VERSION}. "
                "Upgrade hf_quasitree, or load with trust_remote_code=True to use the checkpoint's own code."
            )
        for name, value in upgrade_config(vars(self)).items():
            setattr(self, name, value)
        if self.transformers_version is None:  # A saved config also holds whatever `Trainer` and the Hub added to it.
            self._refuse_unknown(kwargs)
        kwargs.pop("transformers_weights", None)  # It could name a pickle.
        super().__post_init__(**kwargs)
        problem: str | None = self.problem_type  # type: ignore[has-type]
        if problem is not None and (problem == "regression") != (self.num_labels == 1):
            raise ValueError(
                f"problem_type is {problem!r}, but num_labels is {self.num_labels}. A score needs num_labels=1, and "
                "classes or several labels need more."
            )
        if self.num_labels == 1:
            self.problem_type = "regression"  # Or pipelines would squash the score with a sigmoid.
        # Written here, so that saving any one class serves every Auto class.
        family = type(self).__name__.removesuffix("Config")
        self.auto_map = {
            "AutoConfig": f"configuration_{family.lower()}.{family}Config",
            "AutoModel": f"modeling_{family.lower()}.{family}Model",
            "AutoModelForSequenceClassification": f"modeling_{family.lower()}.{family}ForSequenceClassification",
        }

    def _refuse_unknown(self, arguments: dict[str, Any]) -> None:
        for name in arguments.keys() - _STOCK_ARGUMENTS:
            if not name.startswith("_"):
                close = get_close_matches(name, own_fields(self), n=1)
                remedy = f"Did you mean {close[0]}?" if close else f"Its fields are {', '.join(own_fields(self))}."
                raise ValueError(f"{type(self).__name__} has no field {name!r}. {remedy}")

    def __setattr__(self, name: str, value: Any) -> None:
        if rule := own_fields(self).get(name):
            _check_value(name, value, rule)
        super().__setattr__(name, value)


def own_fields(config: Any) -> dict[str, Any]:
    """Our own fields, with their annotations."""
    return _rules_of(config.__class__)


def field_names(config_class: Any) -> list[str]:
    return list(_rules_of(config_class))


def _check_value(name: str, value: Any, rule: Any) -> None:
    """Not through the `strict` decorator, whose errors are no ValueErrors and do not say what would be right."""
    if get_origin(rule) is Literal:
        kind, wanted, tests = rule, f"one of {', '.join(map(repr, get_args(rule)))}", []
    else:
        kind, wanted, *tests = get_args(rule)
    problem = f"{name} is {value!r}; it must be {wanted}."
    try:
        type_validator(name, value, kind)
    except TypeError:
        raise ValueError(problem) from None
    if not all(holds(value) for holds in tests):
        raise ValueError(problem)


@cache
def _rules_of(config_class: Any) -> dict[str, Any]:
    stock = {field.name for field in fields(PreTrainedConfig)}
    return {field.name: field.type for field in fields(config_class) if field.name not in stock}
