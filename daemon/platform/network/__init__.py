"""Sockets, interfaces, and what the library for NATs needs."""
