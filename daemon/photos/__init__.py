"""The photo library's doors: import, the inbox, export, and which originals this device keeps."""
