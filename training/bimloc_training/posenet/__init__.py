"""Training, calibration and export of the Bayesian PoseNet."""
