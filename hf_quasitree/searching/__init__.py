"""`Index`: finding the texts that say the same as another. No torch, unless it has a reranker."""
