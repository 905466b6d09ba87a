"""Finding the topics of unlabelled messages. No torch."""
