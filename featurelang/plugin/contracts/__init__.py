"""The protocol of each kind of plugin."""
