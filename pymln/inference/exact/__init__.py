"""Variable elimination, and the orders that make it cheap."""
