"""ROS 2 bags, read without ROS: shifts fitted to one, and a run's metrics from its own."""
