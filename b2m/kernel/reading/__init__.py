"""The map, put into words and plain data for a reader."""
