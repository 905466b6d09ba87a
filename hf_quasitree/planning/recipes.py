"""The defaults for a user's own data, which follow from its outline. docs/accuracy.md has the measurements."""

from __future__ import annotations

from ..data.preparing import FEW_A_CLASS
from ..data.raw_corpus import DataRules, Outline
from ..distillation.bases import BASE
from ..papers.recipes import Recipe, adamw, best_mcsm, best_single_texts, best_tree_pairs, find_recipe, for_model
from ..tasks.heads import Heads
from .arguments import BASE_VECTORS, Request
from .task_defaults import task_defaults

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_MOST_LABELS = 20_000  # Each has a held-out row with a score for every label, so memory grows with their square.
_TINY = 1000  # These three are in rows.
_MEDIUM = 5000
_LARGE = 50_000
_MUCH_TEXT = 500_000  # In characters.
_FEW_SPANS = 5000
_FEWEST_TO_HOLD_OUT = 200
_ALWAYS_ENOUGH = 2000
_ROWS_FOR_THE_FULL_RATE = 8000
_RATE_A_ROW = 5e-7
_ROWS_TO_SEE = 30_000
_ROWS_TO_SEE_FROM_A_BASE = 12_000
_MOST_ROWS_TO_SEE = 400_000
_ASK_FOR_THE_BEST_EPOCH = {"num_train_epochs", "metric_for_best_model", "early_stopping_patience", "optimizer_ladder"}
_NEED_DEV = {
    *("eval_strategy", "load_best_model_at_end", "metric_for_best_model", "early_stopping_patience"),
    *("optimizer_ladder", "teacher"),
}
_NOT_FOR_TAGGERS = (
    *("text_noise", "streaming", "teacher", "unlabelled"),
    *("parser", "torch_compile", "label_smoothing_factor"),
)
_ONLY_FOR_INTENTS = ("linear_path", "class_weights", "tune_threshold")


def custom_recipe(outline: Outline, heads: Heads, request: Request, *, has_dev: bool) -> Recipe:
    _refuse_what_cannot_be_trained(outline, heads, request)
    if heads.spans:
        recipe = _for_a_tagger(outline, heads, request)
    else:
        recipe = (
            _from_a_base(outline, heads, request)
            if takes_base_shape(outline, request)
            else _from_vectors(outline, request)
        )
        recipe.flags.update(task_defaults(heads.task, outline.class_sizes, is_tiny=outline.rows < _TINY))
    recipe.flags.update(language=outline.language)
    if not has_dev:
        recipe.flags.update(eval_strategy="no", load_best_model_at_end=False)
    return recipe


def takes_base_shape(outline: Outline, request: Request) -> bool:
    """Whether the model takes all of a base's weights.

    It does not if the data has trees, or if the flags name word vectors or a model that the base is not.
    """
    if request.has_base_shape is not None:
        return request.has_base_shape
    is_another_model = request.model.model not in (None, "quasi") or request.model.recipe == "paper"
    if outline.tree or is_another_model or request.data.tree == "constituency":
        return False
    return request.data.vectors in (None, BASE_VECTORS)


def needs_dev(outline: Outline, request: Request) -> bool:
    """Whether the run must have a dev split, however few its rows are."""
    return bool(request.given & _NEED_DEV) or not takes_base_shape(outline, request)


def has_few_rows(outline: Outline, *, has_test: bool) -> bool:
    """Whether the run should learn from all its rows, and cross-validate in place of holding some out.

    It should if the classes cannot spare rows. With no test split it also should if the figures would rest on a tenth
    of under 2,000 rows, except for a tagger, whose folds take much longer.
    """
    to_spare_some = min(max(_FEWEST_TO_HOLD_OUT, FEW_A_CLASS * len(outline.class_sizes)), _ALWAYS_ENOUGH)
    return outline.rows < (to_spare_some if has_test or outline.spans else _ALWAYS_ENOUGH)


def _refuse_what_cannot_be_trained(outline: Outline, heads: Heads, request: Request) -> None:
    is_from_a_base = takes_base_shape(outline, request)
    if heads.spans:
        refused = _NOT_FOR_TAGGERS if heads.text else _NOT_FOR_TAGGERS + _ONLY_FOR_INTENTS
        for name in filter(request.switched_on.__contains__, refused):
            lacking = " with no intents" if name in _ONLY_FOR_INTENTS else ""
            raise ValueError(f"--{name} is not for the task {heads.kind}{lacking}. Leave it out.")
        if not is_from_a_base:
            raise ValueError(
                "A tagger starts from a base. Leave out the flags that name another model or other vectors."
            )
    labels = max(len(heads.labels), len(heads.spans.labels) if heads.spans else 0)
    if labels > _MOST_LABELS:
        raise ValueError(
            f"The data has {labels:,} labels, and a model can have {_MOST_LABELS:,}. Check --label_column, "
            "merge labels, or look texts up in an Index."
        )
    if heads.none_label and (outline.pairs or not is_from_a_base):
        raise ValueError("--none_label is for single texts and a model that starts from a base. Leave it out.")


def _from_a_base(outline: Outline, heads: Heads, request: Request) -> Recipe:
    is_tiny = outline.rows < _TINY
    config = {**BASE, "pairs": outline.pairs, "output_dropout": 0.2}
    config.update(unknown_word_rate=0.2 if is_tiny else 0.1, embedding_dropout=0.1 if is_tiny else 0.2)
    if outline.pairs:  # With less noise on the words, since it would blur what alignment compares.
        config.update(alignment=True, exact_match_size=16, classifier_hidden_size=128, hidden_dropout=0.1)
        config.update(unknown_word_rate=0.1, embedding_dropout=0.0)

    epochs = _clip(round(_ROWS_TO_SEE_FROM_A_BASE / outline.rows), 4, 6)
    batch_size = 32 if outline.rows < _LARGE else 128
    has_much_text = outline.characters >= _MUCH_TEXT and not (outline.pairs or is_tiny)
    if has_much_text and not heads.spans and heads.task.has_one_class_a_row:  # Fewer and larger steps then do as well.
        epochs = 3
        batch_size = max(batch_size, 64 if outline.rows >= _MEDIUM else 32)
    rows_an_epoch = min(outline.rows, DataRules.most_rows or outline.rows)
    epochs = _clip(round(_MOST_ROWS_TO_SEE / rows_an_epoch), 1, epochs)

    flags = adamw(batch_size=batch_size, epochs=epochs) | {
        "model": "quasi",
        "tree": "dependency",
        "parser": "chain",
        "vectors": BASE_VECTORS,
        "learning_rate": 1e-3 if is_tiny else 4e-3,
        "embedding_learning_rate": 2e-3 if is_tiny else 1e-3,
        "weight_decay": 0.1,
        "warmup_steps": 0.1,
        "max_grad_norm": 0.0,
        "train_sampling_strategy": "random",
        "load_best_model_at_end": outline.rows >= _LARGE or bool(request.given & _ASK_FOR_THE_BEST_EPOCH),
        "text_noise": request.data.parser in (None, "chain"),  # Every batch is parsed anew.
        "linear_path": True,
    }
    if not (heads.spans or outline.pairs or has_much_text) and heads.task.has_one_class_a_row:
        # Few rows move the base little, so that it keeps what they do not teach: other languages, and mail.
        flags["learning_rate"] = round(_RATE_A_ROW * _clip(outline.rows, _TINY, _ROWS_FOR_THE_FULL_RATE), 4)
        config["embedding_dropout"] = 0.3
    return Recipe(config, flags)


def _for_a_tagger(outline: Outline, heads: Heads, request: Request) -> Recipe:
    """Few spans are soon learned by heart, so they get more noise and fewer steps."""
    config, flags = _from_a_base(outline, heads, request)
    noise = 1 if outline.spans < _FEW_SPANS else 0.4
    config.update(unknown_word_rate=0.05 * noise, embedding_dropout=0.15 * noise, output_dropout=0.2)
    rows_to_see = 16_000 + 4.5 * min(outline.spans, 50_000)
    flags.update(
        num_train_epochs=_clip(round(rows_to_see / outline.rows), 2, 40),
        learning_rate=4e-3,
        embedding_learning_rate=2e-3,
        metric_for_best_model="f1",
        text_noise=False,  # A tagger's rows have noise of their own.
        linear_path=bool(heads.text),
        label_names=["labels", "intent_labels"] if heads.text else ["labels"],
    )
    if not flags["load_best_model_at_end"]:
        flags.update(eval_strategy="no", save_strategy="steps", save_steps=1000)
    return Recipe(config, flags)


def _from_vectors(outline: Outline, request: Request) -> Recipe:
    reads_trees = outline.tree or request.data.tree
    model = request.model.model or ("mcsm" if outline.pairs and not reads_trees else "quasi")
    tree = request.data.tree or (None if model == "mcsm" else outline.tree)
    if request.model.recipe == "paper":
        recipe = find_recipe("sick" if outline.pairs else "sst", "", model, "paper", tree)
    else:
        recipe = for_model(_sized(outline, model), model, tree, pairs=outline.pairs)

    is_english = outline.language == "en"
    needs_parser = recipe.config.get("phrase_size", 1) if model == "mcsm" else not outline.tree
    real_parser = "builtin" if is_english else "stanza"
    recipe.flags.update(
        parser=real_parser if needs_parser else "balanced",
        vectors=f"hub:{ENGLISH_ENCODER if is_english else MULTILINGUAL_ENCODER}",
        vector_words=20_000,
    )
    return recipe


def _sized(outline: Outline, model: str) -> Recipe:
    """The `best` recipes, which a few thousand rows would overfit, made smaller and given enough steps."""
    if model == "mcsm":
        config, flags = best_mcsm()
    else:
        config, flags = best_tree_pairs("") if outline.pairs else best_single_texts()
    config.update(embedding_size=384)
    if outline.pairs:
        config.update(matching="absolute")  # Swapping the two texts may change the label.
    if outline.rows < _LARGE:
        epochs = _clip(round(_ROWS_TO_SEE / outline.rows), 4, 30)
        flags = adamw(batch_size=8 if outline.rows < _TINY else 32, epochs=epochs) | {"average_decay": 0.99}
        config.update(unknown_word_rate=0.1)
        if outline.pairs:
            config.update(hidden_size=128, num_hidden_layers=1)
        else:
            config.update(hidden_size=96, num_hidden_layers=2)
            flags.update(learning_rate=3e-3, embedding_learning_rate=3e-3)
    return Recipe(config, flags)


def _clip(number: int, lowest: int, highest: int) -> int:
    return min(max(number, lowest), highest)
