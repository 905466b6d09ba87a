"""Learning from a larger model, the teacher: its answers, and the losses that bring a small model near them."""
