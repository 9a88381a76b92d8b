"""The `.ccm` language: its syntax, its checker and its formatter."""
