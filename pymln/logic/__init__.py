"""Terms, formulas, clause form, models and evidence, as plain data."""
