"""Learning weights one chunk at a time."""
