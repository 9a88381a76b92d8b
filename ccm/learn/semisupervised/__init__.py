"""Semi-supervised training, in which constraints guide the labelling of unlabelled instances."""

METHODS = {name: f"semisupervised.methods.{name}" for name in ("codl", "pr", "uem")}
"""In the form of `training.METHODS`."""
