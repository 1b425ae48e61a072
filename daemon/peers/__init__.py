"""Other devices: finding them, pairing, and carrying each space's messages and blobs."""
