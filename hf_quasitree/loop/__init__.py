"""The training loop: `QuasiTreeTrainer`, with its batches, its optimiser and its saved steps."""
