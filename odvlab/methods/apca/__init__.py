"""Adaptive PCA, alone and merged (Chen, Shan and Lovell)."""
