"""Measures a site on photo sets and bags. Nothing here needs ROS."""
