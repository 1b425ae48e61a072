"""The daemon's side of the WebDAV door: which phones exist, and what each has fetched and put."""
