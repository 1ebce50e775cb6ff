"""Camera localisation from a building model. Start at `bimloc_ros.localizer.Localizer`."""
