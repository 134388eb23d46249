"""The files that a map is made of: their types, their paths, and how they are read and written."""
