"""Running an agent's program, and keeping its logs."""
