"""Bringing back what was, by ordinary edits."""
