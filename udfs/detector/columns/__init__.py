"""How the detector reads a column: its role, its scale, its placeholders, and the peer groups that it can define."""
