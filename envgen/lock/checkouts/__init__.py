"""Git commits and local folders, which have no hash."""
