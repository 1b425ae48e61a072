"""Finding out what other programs do to a folder."""
