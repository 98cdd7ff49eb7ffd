"""Reading tables from files and arrays."""
