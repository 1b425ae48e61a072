"""A notes space as one phone sees and changes it."""
