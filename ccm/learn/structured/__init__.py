"""Inference-based training: the structured perceptron, the structured SVM and the CRF."""
