"""A ground problem to an integer linear program in sparse arrays."""
