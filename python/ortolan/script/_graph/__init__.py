"""Graphs: from Python source to an ONNX model and a session."""
