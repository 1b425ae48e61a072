"""Out of the library, into plain files."""
