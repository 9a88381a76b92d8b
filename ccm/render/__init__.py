"""Output: values and results as HTML and SVG, and files that are written whole."""
