"""Reading graphs and labels, and writing results."""
