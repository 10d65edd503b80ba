"""Rules and user constraints on top of a structure, with the look-ahead that they need."""
