"""The files of annotation tools, each read as an ordinary table."""
