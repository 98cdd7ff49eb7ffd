"""Local search and integer programming, which both sampling and the search for a best world use."""
