"""A checked program as the typed loops that the compiled core runs."""
