"""Rows that arrive singly or in small batches, as in river."""
