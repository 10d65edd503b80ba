"""Parsing a corpus of any size: many files, bad sentences, and runs that were cut short."""
