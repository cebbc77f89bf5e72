"""SQL that Python builds: rules and generated queries."""
