"""The verbs for hooks and desktop notifications."""
