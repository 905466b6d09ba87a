"""The settings behind `--recipe`. Every one can be overridden: `config` by `--config_overrides`, `flags` by name."""

from __future__ import annotations

from typing import Any, NamedTuple

PAPERS_TASKS = {"sst": ("fine", "binary"), "sick": ("entailment", "relatedness"), "qqp": ("paraphrase",)}


class Recipe(NamedTuple):
    config: dict[str, Any]
    flags: dict[str, Any]


def find_recipe(dataset: str, task: str, model: str | None, name: str, tree: str | None) -> Recipe:
    """`model` and `tree` are None for the recipe's own choice, which it gives as flags."""
    model = model or ("mcsm" if dataset == "qqp" else "quasi")
    if model == "mcsm":
        recipe = _paper_mcsm() if name == "paper" else best_mcsm()
    elif name == "paper":
        recipe = _paper_tree(dataset, task, model, tree)
    else:
        recipe = best_single_texts() if dataset == "sst" else best_tree_pairs(task)
    if task == "relatedness":
        recipe.config.update(score_bins=5)
    if (dataset, name, model) == ("qqp", "best", "mcsm"):
        recipe.config.update(embedding_dropout=0.15, hidden_dropout=0.15)
        recipe.flags.update(num_train_epochs=10)
    if (task, name, model) == ("entailment", "paper", "quasi"):
        recipe.config.update(shared_dropout=True)
        recipe.flags.update(learning_rate=0.01)
    return for_model(recipe, model, tree, pairs=dataset != "sst")


def for_model(recipe: Recipe, model: str, tree: str | None, *, pairs: bool) -> Recipe:
    if model == "mcsm":
        if not pairs:
            raise ValueError(
                "--model mcsm compares two texts, and this data has single ones. Choose quasi, treelstm or tbcnn."
            )
        if tree:
            raise ValueError("--model mcsm reads no trees. Leave out --tree.")
    else:
        tree = tree or ("dependency" if pairs else "constituency")
        recipe.config.update(encoder=model, tree=tree, pairs=pairs)
        if model == "tbcnn":
            recipe.config.update(pooling=recipe.config.get("pooling", "max"), inner_nodes="mean")
    recipe.flags.update(model=model, tree=tree)
    return recipe


def _paper_tree(dataset: str, task: str, model: str, tree: str | None) -> Recipe:
    config: dict[str, Any] = {"embedding_dropout": 0.4, "output_dropout": 0.2}
    flags = {
        "optim": "adagrad",
        "learning_rate": 0.05,
        "embedding_learning_rate": 0.02,
        "weight_decay": 1e-4,
        "lr_scheduler_type": "constant",
        "max_grad_norm": 0.0,
        "per_device_train_batch_size": 25,
        "num_train_epochs": 10 if dataset == "sst" else 30,
    }
    if model == "treelstm":
        config.update(inner_nodes="zero")
    if model == "tbcnn":
        config.update(classifier_hidden_size=200)
        flags.update(learning_rate=0.01)
        if dataset != "sst":  # Maxima over noisy words are not those over clean ones, which spoils comparing them.
            config.update(embedding_dropout=0.0)
        elif tree != "dependency":
            config.update(pooling="slots")
    if task == "relatedness":  # Tai's head.
        config.update(matching="distance", classifier_hidden_size=50, classifier_activation="sigmoid")
        config.update(freeze_embeddings=True, embedding_dropout=0.0, output_dropout=0.0)
    return Recipe(config, flags)


def best_single_texts() -> Recipe:
    config = {
        "hidden_size": 192,
        "num_hidden_layers": 3,
        "layer_norm": True,
        "text_loss_weight": 0.05,
        "embedding_dropout": 0.3,
        "hidden_dropout": 0.1,
        "output_dropout": 0.2,
    }
    flags = {"embedding_learning_rate": 1e-3, "average_decay": 0.995, "train_sampling_strategy": "random"}
    return Recipe(config, adamw(batch_size=32, epochs=5) | flags)


def best_tree_pairs(task: str) -> Recipe:
    config = {
        "hidden_size": 160,
        "freeze_embeddings": True,
        "unknown_word_rate": 0.15,  # In place of dropout, which would blur the words that alignment compares.
        "exact_match_size": 32,
        "alignment": True,
        "pooling": "max",
        "matching": "symmetric" if task == "relatedness" else "absolute",
        "classifier_hidden_size": 200,
        "hidden_dropout": 0.3,
        "output_dropout": 0.3,
    }
    return Recipe(config, adamw(batch_size=32, epochs=8) | {"average_decay": 0.99})


def _paper_mcsm() -> Recipe:
    flags = {
        "optim": "adamw_torch",
        "learning_rate": 1e-3,
        "optimizer_ladder": "adagrad:1e-2,sgd:3e-3",
        "lr_scheduler_type": "constant",
        "max_grad_norm": 0.0,
        "per_device_train_batch_size": 64,
        "train_sampling_strategy": "random",
        "num_train_epochs": 100,  # The ladder ends the run sooner.
    }
    return Recipe({}, flags)


def best_mcsm() -> Recipe:
    config = {
        "hidden_size": 192,
        "num_hidden_layers": 3,
        "window": 3,
        "alignment": True,
        "bounded_gate": True,
        "phrase_size": 0,
        "exact_match_size": 32,
        "position_size": 20,
        "matching": "symmetric",
        "classifier_hidden_size": 256,
        "dropout_decay": 1.0,
        "embedding_dropout": 0.1,
        "hidden_dropout": 0.1,
        "output_dropout": 0.1,
    }
    return Recipe(config, adamw(batch_size=128, epochs=8) | {"average_decay": 0.998})


def adamw(*, batch_size: int, epochs: int) -> dict[str, Any]:
    return {
        "optim": "adamw_torch",
        "learning_rate": 1.5e-3,
        "weight_decay": 0.05,
        "lr_scheduler_type": "linear",
        "warmup_steps": 0.05,
        "per_device_train_batch_size": batch_size,
        "num_train_epochs": epochs,
    }
