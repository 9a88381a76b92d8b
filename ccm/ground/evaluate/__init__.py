"""Expressions on arrays: one row for each grounding, for a whole chunk of instances at once."""
