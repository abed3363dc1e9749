"""Turn a stack and the user's requirements into a lock."""
