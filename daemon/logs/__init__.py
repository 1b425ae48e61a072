"""The doors of a logs space: OTLP in, OTLP out, and readers."""
