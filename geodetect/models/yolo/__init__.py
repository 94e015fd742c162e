"""Other people's YOLO detectors, from ONNX files."""
