"""Camera localisation from a building model."""
