"""Models made from others, by changing formulas or weights."""
