"""The ROS engine: the wire format, the nodes, and the description of their graph."""
