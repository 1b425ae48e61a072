"""Finding the changes that a file or folder has had."""
