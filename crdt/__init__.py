"""Replicated data types. State is a pure function of a set of ops; nothing here does I/O."""
