"""Turn a cluster's node list into groups of nodes with the same GPUs."""
