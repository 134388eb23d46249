"""The programs that act as agents: how each is started, what it prints, and what its calls cost."""
