"""The WebDAV door for phones: a process of its own, and a client of the control socket."""
