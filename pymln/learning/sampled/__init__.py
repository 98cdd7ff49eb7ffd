"""Expected counts on the components that elimination cannot solve."""
