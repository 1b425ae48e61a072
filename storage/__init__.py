"""What a device keeps: keys, sealed frames, the log, snapshots, blobs and remotes."""
