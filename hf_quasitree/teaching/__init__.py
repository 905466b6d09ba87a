"""Learning from a larger model: its answers, more text for it to label, and distilling a base."""
