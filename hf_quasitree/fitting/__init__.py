"""The parts of a model that are fitted in one go, before or after the training loop."""
