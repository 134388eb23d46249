"""What any program needs: errors, processes, safe writes, git and globs. It knows nothing of maps."""
