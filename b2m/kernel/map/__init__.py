"""The records linked into one graph of contracts."""
