"""Everything at once, for a while, against a model."""
