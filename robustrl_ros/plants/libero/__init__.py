"""LIBERO, with its own scenes, controller, cameras and test of success."""
