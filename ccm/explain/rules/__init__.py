"""What a formula becomes as an ILP, and whether a set of rows is equivalent to it."""

from ccm.explain.rules.rule import Rule, formula_rows, linearize

__all__ = ["Rule", "formula_rows", "linearize"]
