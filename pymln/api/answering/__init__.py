"""From a posed problem to its answers."""
