"""Serve a repository with the nearest stack that runs (`--project`)."""
