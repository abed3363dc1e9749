"""The conda half of a lock, solved by py-rattler."""
