"""The defaults for a user's own data, which follow from its outline. docs/own-data.md has the measurements."""

from __future__ import annotations

from typing import Any

from ..data.corpus import Outline
from ..data.labels import is_imbalanced
from .recipes import Recipe, adamw, best_mcsm, best_single_texts, best_tree_pairs, find_recipe, for_model

ENGLISH_VECTORS = "hub:sentence-transformers/all-MiniLM-L6-v2"
OTHER_VECTORS = "hub:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_TINY = 1000
_LARGE = 50_000
_ROWS_TO_SEE = 30_000


def custom_recipe(outline: Outline, chosen: Any) -> Recipe:
    """`chosen` has the flags as the user gave them."""
    model = chosen.model or ("mcsm" if outline.pairs and not (outline.tree or chosen.tree) else "quasi")
    tree = chosen.tree or (None if model == "mcsm" else outline.tree)
    if chosen.recipe == "paper":
        recipe = find_recipe("sick" if outline.pairs else "sst", "", model, "paper", tree)
    else:
        recipe = for_model(_sized(outline, model), model, tree, pairs=outline.pairs)
    is_english = outline.language == "en"
    needs_parser = recipe.config.get("phrase_size", 1) if model == "mcsm" else not outline.tree
    recipe.flags.update(
        language=outline.language,
        parser="balanced" if not needs_parser else "builtin" if is_english else "stanza",
        vectors=ENGLISH_VECTORS if is_english else OTHER_VECTORS,
        vector_words=20_000,
        # A dev split of a few dozen rows has too few steps of accuracy to tell epochs apart.
        metric_for_best_model="loss" if outline.rows < _TINY else "accuracy" if outline.class_sizes else "pearson",
    )
    if is_imbalanced(sizes := outline.class_sizes):
        metric = "average_precision" if len(sizes) == 2 and sizes[1] < sizes[0] else "macro_f1"
        recipe.flags.update(class_weights=True, tune_threshold=len(sizes) == 2, metric_for_best_model=metric)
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
