"""Words, sentences, trees, vocabularies, padding, and the parsers that need no model. It imports no torch."""
