"""The classes behind the public names."""
