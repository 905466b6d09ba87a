"""Downloads, model cards and publishing."""
