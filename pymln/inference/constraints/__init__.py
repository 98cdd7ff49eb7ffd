"""Recognising familiar constraints in the ground clauses. Only NumPy and the grounder's kernels are used."""
