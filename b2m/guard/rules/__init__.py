"""The rules that a change must meet. Each reads a `Change` and yields findings, and has no effects of its own."""
