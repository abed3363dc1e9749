"""HTTP, its cache, package indexes, git and image registries."""
