"""A graph to tokens and back, each with its formation state machine."""
