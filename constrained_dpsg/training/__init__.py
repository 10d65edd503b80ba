"""The trainer and the metrics."""
