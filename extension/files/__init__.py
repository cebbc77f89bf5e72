"""Files in, as people save them, and files out, whole or not at all."""
