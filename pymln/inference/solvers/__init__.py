"""Local search, exact solvers for special shapes, and provers, for sampling and for the search for a best world."""
