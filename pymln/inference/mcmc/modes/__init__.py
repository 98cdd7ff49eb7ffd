"""Modes: sets of worlds that a sampler does not move between. Finding them, and weighing them against each other."""
