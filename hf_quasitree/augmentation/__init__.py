"""Data augmentation: altered copies of the training texts, such as with typos or with swapped spans."""
