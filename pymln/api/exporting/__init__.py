"""Ground networks in the file formats of other solvers."""
