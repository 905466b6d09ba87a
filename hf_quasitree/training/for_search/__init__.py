"""The runs that train a model for an `Index`: a retriever, which finds the hits, and a reranker, which orders them."""
