"""Stand-ins for a building, a walk and a robot, for the demo, the benchmark and the trials."""
