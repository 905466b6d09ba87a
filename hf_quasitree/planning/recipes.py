"""The defaults for a user's own data, which follow from its outline. docs/accuracy.md has the measurements."""

from __future__ import annotations

from ..data.prepared_corpus import FEW_A_CLASS
from ..data.raw_corpus import Outline
from ..distillation.bases import BASE
from ..papers.recipes import (
    PIECES,
    Recipe,
    adamw,
    are_pieces,
    best_mcsm,
    best_single_texts,
    best_tree_pairs,
    find_recipe,
    for_model,
)
from ..tasks.task import Task
from ..training.by_task import coach
from .arguments import Asked

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MOST_LABELS = 20_000  # Each has a held-out row with a score for every label, so memory grows with their square.
_TINY, _MEDIUM = 1000, 5000
_MUCH_TEXT = 500_000  # In characters.
_LARGE, MOST_ROWS = 50_000, 300_000
_FEWEST_TO_HOLD_OUT, _ALWAYS_ENOUGH = 200, 2000
_NEED_DEV = {
    *("eval_strategy", "load_best_model_at_end", "metric_for_best_model", "early_stopping_patience"),
    *("optimizer_ladder", "teacher"),
}
_ROWS_TO_SEE, _ROWS_TO_SEE_FROM_A_BASE = 30_000, 12_000
_MOST_ROWS_TO_SEE = 400_000
_ASK_FOR_THE_BEST_EPOCH = {"num_train_epochs", "metric_for_best_model", "early_stopping_patience", "optimizer_ladder"}


def custom_recipe(outline: Outline, task: Task, asked: Asked, *, has_dev: bool) -> Recipe:
    if refused := [name for name in coach(task).refused_flags if name in asked.switched_on]:
        raise ValueError(f"--{refused[0]} is not for the task {task.kind}. Leave it out.")
    if len(task.labels) > _MOST_LABELS:
        raise ValueError(
            f"The data has {len(task.labels):,} labels, and a model can have {_MOST_LABELS:,}. Check --label_column, "
            "merge labels, or look texts up in an Index."
        )
    if has_base_shape(outline, asked):
        recipe = coach(task).from_a_base(_from_a_base(outline, task, asked), outline)
    elif task.reads_places:
        raise ValueError("A tagger starts from a base. Leave out the flags that name another model or other vectors.")
    else:
        recipe = _from_vectors(outline, asked)
    recipe.flags.update(coach(task).flags(outline.class_sizes, is_tiny=outline.rows < _TINY), language=outline.language)
    if not has_dev:
        recipe.flags.update(eval_strategy="no", load_best_model_at_end=False)
    if task.none_label and (outline.pairs or not has_base_shape(outline, asked)):
        raise ValueError("--none_label is for single texts and a model that starts from a base. Leave it out.")
    return recipe


def has_few_rows(outline: Outline, task: Task, asked: Asked, *, has_test: bool) -> bool:
    """Whether the run should learn from all its rows, and cross-validate in place of holding some out.

    It should if the classes cannot spare rows, or if the figures would rest on a held-out tenth of under 200 rows.
    """
    to_spare_some = min(max(_FEWEST_TO_HOLD_OUT, FEW_A_CLASS * len(outline.class_sizes)), _ALWAYS_ENOUGH)
    enough = to_spare_some if has_test else _ALWAYS_ENOUGH
    return (
        coach(task).cross_validates
        and outline.rows < enough
        and has_base_shape(outline, asked)
        and not asked.given & _NEED_DEV
    )


def has_base_shape(outline: Outline, asked: Asked) -> bool:
    """It has, unless the data has trees of its own, or the run is for other vectors or a model that the base is not."""
    if asked.has_base_shape is not None:
        return asked.has_base_shape
    is_another_model = asked.model.model not in (None, "quasi") or asked.model.recipe == "paper"
    if outline.tree or is_another_model or asked.data.tree == "constituency":
        return False
    return asked.data.vectors is None or are_pieces(asked.data.vectors)


def _from_a_base(outline: Outline, task: Task, asked: Asked) -> Recipe:
    is_tiny = outline.rows < _TINY
    config = {**BASE, "pairs": outline.pairs, "output_dropout": 0.2}
    config.update(unknown_word_rate=0.2 if is_tiny else 0.1, embedding_dropout=0.1 if is_tiny else 0.2)
    if outline.pairs:  # With less noise on the words, since it would blur what alignment compares.
        config.update(alignment=True, exact_match_size=16, classifier_hidden_size=128, hidden_dropout=0.1)
        config.update(unknown_word_rate=0.1, embedding_dropout=0.0)
    epochs = min(max(round(_ROWS_TO_SEE_FROM_A_BASE / outline.rows), 4), 6)
    batch_size = 32 if outline.rows < _LARGE else 128
    has_much_text = outline.characters >= _MUCH_TEXT and not (outline.pairs or is_tiny)
    if asked.run_format > 2 and has_much_text and coach(task).learns_quickly:
        epochs, batch_size = 3, max(batch_size, 64 if outline.rows >= _MEDIUM else 32)
    if asked.run_format > 2:
        epochs = min(epochs, max(round(_MOST_ROWS_TO_SEE / min(outline.rows, MOST_ROWS)), 1))
    flags = adamw(batch_size=batch_size, epochs=epochs) | {
        "model": "quasi",
        "tree": "dependency",
        "parser": "chain",
        "vectors": "base" if outline.language == "en" else PIECES + MULTILINGUAL_ENCODER,
        "learning_rate": 1e-3 if is_tiny else 4e-3,
        "embedding_learning_rate": 2e-3 if is_tiny else 1e-3,
        "weight_decay": 0.1,
        "warmup_steps": 0.1,
        "max_grad_norm": 0.0,
        "train_sampling_strategy": "random",
        "load_best_model_at_end": outline.rows >= _LARGE or bool(asked.given & _ASK_FOR_THE_BEST_EPOCH),
        "text_noise": asked.data.parser in (None, "chain"),  # Every batch is parsed anew.
        "linear_path": True,
    }
    return Recipe(config, flags)


def _from_vectors(outline: Outline, asked: Asked) -> Recipe:
    model = asked.model.model or ("mcsm" if outline.pairs and not (outline.tree or asked.data.tree) else "quasi")
    tree = asked.data.tree or (None if model == "mcsm" else outline.tree)
    if asked.model.recipe == "paper":
        recipe = find_recipe("sick" if outline.pairs else "sst", "", model, "paper", tree)
    else:
        recipe = for_model(_sized(outline, model), model, tree, pairs=outline.pairs)
    is_english = outline.language == "en"
    needs_parser = recipe.config.get("phrase_size", 1) if model == "mcsm" else not outline.tree
    recipe.flags.update(
        parser="balanced" if not needs_parser else "builtin" if is_english else "stanza",
        vectors=f"hub:{ENGLISH_ENCODER if is_english else MULTILINGUAL_ENCODER}",
        vector_words=20_000,
    )
    return recipe


def _sized(outline: Outline, model: str) -> Recipe:
    """The `best` recipes, which a few thousand rows would overfit, made smaller and given enough steps."""
    config, flags = best_mcsm() if model == "mcsm" else best_tree_pairs("") if outline.pairs else best_single_texts()
    config.update(embedding_size=384)
    if outline.pairs:
        config.update(matching="absolute")  # Swapping the two texts may change the label.
    if outline.rows < _LARGE:
        epochs = min(max(round(_ROWS_TO_SEE / outline.rows), 4), 30)
        flags = adamw(batch_size=8 if outline.rows < _TINY else 32, epochs=epochs) | {"average_decay": 0.99}
        config.update(unknown_word_rate=0.1)
        if outline.pairs:
            config.update(hidden_size=128, num_hidden_layers=1)
        else:
            config.update(hidden_size=96, num_hidden_layers=2)
            flags.update(learning_rate=3e-3, embedding_learning_rate=3e-3)
    return Recipe(config, flags)
