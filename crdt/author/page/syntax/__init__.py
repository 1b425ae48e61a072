"""What an author knows of each syntax: which row owns which, what may be rewrapped, and what is one value."""
