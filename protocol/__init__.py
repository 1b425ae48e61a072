"""What devices say to each other, as state machines that do no I/O."""
