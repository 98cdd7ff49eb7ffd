"""Formulas of a query, as circuits."""
