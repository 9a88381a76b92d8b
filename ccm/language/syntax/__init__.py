"""Text to a syntax tree with positions."""
