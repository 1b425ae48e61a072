"""The files beside a photo that describe it."""
