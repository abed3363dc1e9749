"""Ask this machine about its GPUs and its Python environments."""
