"""Runs that first make their own labelled rows: a reranker, and a fast copy of a teacher."""
