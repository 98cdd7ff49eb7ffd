"""Rules that complete a knowledge graph."""
