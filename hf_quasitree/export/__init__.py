"""ONNX graphs, and the Python that runs them."""
