"""Rows of integers: indexing, joining and counting them."""
