"""Postgres's protocol: sockets, the login, messages and rows as bytes."""
