"""Training images, from Blender."""
