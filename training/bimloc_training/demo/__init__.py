"""The whole job, on a sample building."""
