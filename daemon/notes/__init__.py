"""Everything between a folder of notes and the log."""
