"""A detector for each group of a table: fitted from batches, stored as rows, applied to batches."""
