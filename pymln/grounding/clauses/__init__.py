"""First-order clauses as relational queries."""
