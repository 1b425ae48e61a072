"""Turns a match of rows into the steps of an op. `script.py` is the way in."""
