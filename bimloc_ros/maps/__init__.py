"""Occupancy maps: their export, and aligning a site to one."""
