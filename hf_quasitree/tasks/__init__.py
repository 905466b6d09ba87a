"""A class for each kind of label. It imports no torch, because an exported model carries a copy."""
