"""The sum over all the ways in which a crowd of individuals can take their states."""
