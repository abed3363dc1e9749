"""One module per command. Each defines `command`; only the one that runs is imported."""
