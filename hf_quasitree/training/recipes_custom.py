"""The defaults for a user's own data, which follow from its outline. docs/accuracy.md has the measurements."""

from __future__ import annotations

from typing import Any

from ..data.corpus import Outline
from ..data.labels import is_imbalanced
from .recipes import (
    BASE,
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

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_TINY = 1000
_LARGE = 50_000
_ROWS_TO_SEE, _ROWS_TO_SEE_FROM_A_BASE = 30_000, 12_000
_ASK_FOR_THE_BEST_EPOCH = {"num_train_epochs", "metric_for_best_model", "early_stopping_patience", "optimizer_ladder"}
_NAME_A_MODEL = {"model", "recipe", "tree"}
_NAME_ITS_PARTS = {"config_overrides", "inference_parser", "distill_parser", "vector_words", "do_lower_case"}


def custom_recipe(outline: Outline, chosen: Any) -> Recipe:
    """`chosen` has the flags as the user gave them, and their names in `given`."""
    recipe = _from_a_base(outline, chosen) if _starts_from_a_base(outline, chosen) else _from_vectors(outline, chosen)
    # A dev split of a few dozen rows has too few steps of accuracy to tell epochs apart.
    metric = "loss" if outline.rows < _TINY else "accuracy" if outline.class_sizes else "pearson"
    if outline.multi_label:
        metric = "average_precision"
        recipe.flags.update(tune_threshold=True)
    elif is_imbalanced(sizes := outline.class_sizes):
        metric = "average_precision" if len(sizes) == 2 and sizes[1] < sizes[0] else "macro_f1"
        recipe.flags.update(class_weights=True, tune_threshold=len(sizes) == 2)
    recipe.flags.update(language=outline.language, metric_for_best_model=metric)
    return recipe


def _starts_from_a_base(outline: Outline, chosen: Any) -> bool:
    """It does unless the data has trees of its own, or the user describes another model."""
    if chosen.model_name_or_path:
        return chosen.open_words
    if outline.tree or chosen.given & _NAME_A_MODEL:
        return False
    if chosen.vectors:
        return are_pieces(chosen.vectors)
    return chosen.parser in (None, "chain") and not chosen.given & _NAME_ITS_PARTS


def _from_a_base(outline: Outline, chosen: Any) -> Recipe:
    config = {**BASE, "pairs": outline.pairs, "unknown_word_rate": 0.2, "embedding_dropout": 0.1, "output_dropout": 0.2}
    if outline.pairs:  # With less noise on the words, since it would blur what alignment compares.
        config.update(alignment=True, exact_match_size=16, classifier_hidden_size=128, hidden_dropout=0.1)
        config.update(unknown_word_rate=0.1, embedding_dropout=0.0)
    epochs = min(max(round(_ROWS_TO_SEE_FROM_A_BASE / outline.rows), 4), 6)
    flags = adamw(batch_size=32 if outline.rows < _LARGE else 128, epochs=epochs) | {
        "model": "quasi",
        "tree": "dependency",
        "parser": "chain",
        "vectors": "base" if outline.language == "en" else PIECES + MULTILINGUAL_ENCODER,
        "learning_rate": 1e-3 if outline.rows < _TINY else 2.5e-3,
        "embedding_learning_rate": 2e-3,
        "weight_decay": 0.1,
        "warmup_steps": 0.1,
        "max_grad_norm": 0.0,
        "train_sampling_strategy": "random",
        "load_best_model_at_end": outline.rows >= _LARGE or bool(chosen.given & _ASK_FOR_THE_BEST_EPOCH),
        "text_noise": True,
        "linear_path": True,
    }
    return Recipe(config, flags)


def _from_vectors(outline: Outline, chosen: Any) -> Recipe:
    model = chosen.model or ("mcsm" if outline.pairs and not (outline.tree or chosen.tree) else "quasi")
    tree = chosen.tree or (None if model == "mcsm" else outline.tree)
    if chosen.recipe == "paper":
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
