"""Serve a cluster with the fewest images (`--cluster`)."""
