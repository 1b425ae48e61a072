"""Merges content apart from its layout, across rows. `rows.py` is the way in."""
