"""Flags, files and exit codes."""
