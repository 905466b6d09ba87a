"""From the flags of a run to its plan: the flags themselves, their defaults, and what a resumed run keeps."""
