"""What scores the tokens, and what splits the text."""
