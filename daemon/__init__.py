"""The running program: spaces, peers, the control socket, and the doors of each kind."""
