"""Recognising the formulas that need not be grounded in full, and making implicit terms of them."""
