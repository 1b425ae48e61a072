"""Spreading frames and statements between the members of one space."""
