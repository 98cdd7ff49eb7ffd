"""Taking a table file to a learner: its columns, its bad rows, its target, and the pauses of a slow pipe."""
