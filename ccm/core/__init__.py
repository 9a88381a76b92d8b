"""The compiled core, and the Python that hands models and problems to it."""
