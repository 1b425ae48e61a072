"""From files to ops: find, read, store, then record in batches."""
