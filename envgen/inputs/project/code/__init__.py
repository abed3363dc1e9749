"""What a project's code imports, uses and compiles."""
