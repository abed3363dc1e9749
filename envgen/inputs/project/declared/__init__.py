"""What a project says it needs, in manifests, scripts and prose."""
