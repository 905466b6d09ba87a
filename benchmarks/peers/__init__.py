"""The other libraries and models that ours are measured beside."""
