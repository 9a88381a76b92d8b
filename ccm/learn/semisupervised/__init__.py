"""Semi-supervised training, in which constraints guide the labelling of unlabelled instances."""
