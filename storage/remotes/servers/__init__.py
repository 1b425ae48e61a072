"""Remotes on a file server, over SFTP or WebDAV."""
