"""Syncing a space through dumb storage. Only `serve`, `threads` and `methods` know of Trio."""
