"""Which atoms have to be made, for a query and under the hard formulas."""
