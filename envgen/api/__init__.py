"""One function for each command. They return results and print nothing."""
