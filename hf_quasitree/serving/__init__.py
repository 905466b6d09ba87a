"""`load`, and answering streams of rows. It imports torch only for a model that needs it."""
