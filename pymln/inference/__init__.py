"""Network and weights to marginals, expected counts or a best world."""
