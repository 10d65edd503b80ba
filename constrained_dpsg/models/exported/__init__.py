"""The compact layout in onnxruntime: in int8, and without importing torch."""
