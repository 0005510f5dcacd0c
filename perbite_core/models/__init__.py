"""One thin adapter per pretrained model; the only package that imports torch or ONNX Runtime."""
