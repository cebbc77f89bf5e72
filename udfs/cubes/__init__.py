"""Finds the cubes of equi-depth ranges that hold far fewer rows than chance would put there (Aggarwal and Yu)."""
