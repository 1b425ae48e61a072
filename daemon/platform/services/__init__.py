"""systemd, the desktop's bus, and the daemon's own second processes."""
