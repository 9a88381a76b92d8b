"""Learning structures from yes/no signals: labels of whole instances, or a caller's feedback."""
