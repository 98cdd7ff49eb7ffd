"""What sweeps, moves and scores need to know of implicit terms."""
