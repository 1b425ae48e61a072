"""Reaching devices behind NATs, through iroh. Imported only while the setting is on."""
