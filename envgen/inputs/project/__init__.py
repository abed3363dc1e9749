"""Turn a repository into facts about what it needs, without running any of it."""
