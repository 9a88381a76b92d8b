"""Learning plus inference: a classifier for each table, trained without the constraints."""
