"""Searching over a state machine: our own loop, and a processor for stock `generate`."""
