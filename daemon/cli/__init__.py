"""The `ramet` command: one file per verb. See `frame` for what a verb supplies."""
