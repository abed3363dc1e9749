"""Turn a manifest into the files of a folder."""
