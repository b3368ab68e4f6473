"""System identification: a robot's dynamics, from a bag of its commands and states."""
