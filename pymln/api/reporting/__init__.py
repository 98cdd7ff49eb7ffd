"""What the user gets back: results, their scores, frames and notebook tables."""
