"""From the expressions after `from` to sparse rows of numbered features."""
