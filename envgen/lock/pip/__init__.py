"""The pip half of a lock, solved by resolvelib."""
