"""Code and data: text that is stored whole, and merges by line only where the changes are apart."""
