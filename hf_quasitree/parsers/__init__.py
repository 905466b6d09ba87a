"""The parsers that have a model: the built-in one, spaCy and Stanza."""
