"""The files that users store, each with a format version."""
