"""Using a finished checkpoint: predictions in bulk, and explanations."""
