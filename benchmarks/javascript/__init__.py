"""The JavaScript export in Node, beside the ONNX export on onnxruntime-web."""
