"""Orthogonal Discriminant Vectors (Wang, You, Li and Xu, 2012)."""
