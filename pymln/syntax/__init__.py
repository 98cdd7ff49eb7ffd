"""Text to logic and back: readers and writers."""
