"""Local gradient features, and the recognisers that are built on them."""
