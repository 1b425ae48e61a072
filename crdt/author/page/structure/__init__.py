"""Reads a save by its structure. It asks `syntax/` about rows, and knows no syntax itself."""
