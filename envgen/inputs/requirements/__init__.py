"""Read requirements from the files and flags in which users write them."""
