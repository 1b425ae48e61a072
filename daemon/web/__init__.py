"""The local page. It is a client of the control socket, in a process of its own."""
