"""From a robot's messages to what its other nodes are told. The node and bag evaluation share it; it needs no ROS."""
