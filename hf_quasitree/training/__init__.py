"""A whole run: its settings, recipe, starting model and output folder."""
