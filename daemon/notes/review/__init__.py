"""Listing and settling what waits for a person: what merges left open, and a held mass change."""
