"""What the commands share: options, printing, and the live board."""
