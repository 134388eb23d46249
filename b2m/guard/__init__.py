"""Whether a change may land."""
