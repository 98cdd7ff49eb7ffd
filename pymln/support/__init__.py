"""Plumbing that pymln and eemc share: errors, files, compilation, threads and the command shell."""
