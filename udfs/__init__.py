"""Everything that runs behind the SQL macros."""
