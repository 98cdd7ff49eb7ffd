"""Example models and domain knowledge for streams."""
