"""`QuasiTreeTrainer`, with its batches, optimiser and resuming."""
