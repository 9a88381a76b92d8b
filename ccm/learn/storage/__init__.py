"""Saved models, as `.ccmz` files."""
