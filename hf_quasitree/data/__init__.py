"""Readers for trees, tables and word vectors, the tasks' data sets, and their preparation for training."""
