"""Where imported files come from: folders and zip files."""
