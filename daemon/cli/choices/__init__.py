"""The verbs for one device's choices, which change nothing on any other."""
