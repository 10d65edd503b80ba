"""The compact layout in onnxruntime: in int8, and without importing torch."""

import os

# onnxruntime otherwise reports to Microsoft. Only this, set before it loads, stops all of that.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
