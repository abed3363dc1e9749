"""`judge`, `identify` and `choose`. They are given a `Catalog`, and open no file themselves."""
