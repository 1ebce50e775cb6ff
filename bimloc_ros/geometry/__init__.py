"""Poses, vectors and ray casts."""
