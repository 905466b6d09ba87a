"""Fitting done outside the training loop: the head's weights, the n-gram SVM, off-topic centres and span scores."""
