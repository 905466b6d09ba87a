"""From raw texts to words, their spellings and their pieces, compiled. `text/` is the plain reference."""
