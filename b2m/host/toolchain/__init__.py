"""The languages and tools that a project uses, and where b2m itself came from."""
