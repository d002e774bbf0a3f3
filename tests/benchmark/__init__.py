"""Times Ortolan beside ONNX Runtime and OpenVINO. Run it with tools/benchmark."""
