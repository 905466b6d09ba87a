"""Recipes, the Trainer, optimisers, metrics and model cards."""
