"""From the cells of a table to attributes, and what recent rows say about a new one."""
