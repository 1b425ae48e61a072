"""Tells the user what needs them or has arrived: by desktop notifications, and by their own commands."""
