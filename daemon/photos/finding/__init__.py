"""Lists, searches and filters."""
