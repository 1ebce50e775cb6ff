"""The structure estimator: predict the bare building behind the clutter, and find that view in the model."""
