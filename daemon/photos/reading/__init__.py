"""What a file says about itself. Decoders run in child processes, never in the daemon."""
