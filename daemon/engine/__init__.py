"""One space on one device, with no event loop of its own, so that a simulator can drive it."""
