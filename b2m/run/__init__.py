"""An unattended run: its pure loop, its driver, and what it leaves behind."""
