"""Thin back ends. Each takes a `Matrix` and the seconds that it may use, and gives an `Answer`."""
