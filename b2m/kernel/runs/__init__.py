"""An unattended run as data: its jobs, its events, and the rules that say what happens next."""
