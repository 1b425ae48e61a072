"""Dumb, untrusted storage: its backends, and the objects that are kept there."""
