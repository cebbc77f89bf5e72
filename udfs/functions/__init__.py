"""The Python half of each SQL function: one module each, with its `Options` and `run`."""
