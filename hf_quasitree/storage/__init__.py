"""Downloads, and saving a folder whole."""
