"""The default model on what a real inbox holds: other languages, other kinds of text, and the clutter of mail."""
