"""The control socket: MessagePack-RPC for the owner of this device."""
