"""The first rows of every vocabulary."""

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[NODE]")
PAD_ID, UNKNOWN_ID, INNER_ID = range(len(SPECIAL_TOKENS))
