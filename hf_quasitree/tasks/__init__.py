"""What each head predicts, and how its logits become answers. An export carries a copy, so it imports no torch."""
