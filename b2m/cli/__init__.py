"""The command line. Each command lies beside its view."""
