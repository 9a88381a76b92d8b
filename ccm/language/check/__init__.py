"""Syntax trees to a checked program: names resolved, `def`s opened, types known."""
