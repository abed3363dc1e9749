"""Read facts from outside. Nothing here chooses."""
