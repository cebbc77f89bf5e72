"""LESOD: local-entropy subspaces and adaptive-bandwidth density scores."""
