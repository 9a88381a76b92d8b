"""Comparing a model with gold annotation, without its constraints and with them."""
