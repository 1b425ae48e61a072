"""Which version a save was made on."""
