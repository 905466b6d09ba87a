"""Compiled inference, from a checkpoint's files. It imports no torch. docs/architecture.md walks through it."""
