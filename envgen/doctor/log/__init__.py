"""Read a pasted report into facts and known messages."""
