"""Text embedding with a static table or an ONNX encoder, and vector quantization."""
