"""What the harness knows of a robot: its file, its model, and its driver's settings, with a folder for each maker."""

from robustrl_ros.core.plugins import import_subpackages

import_subpackages(__name__)  # each maker's registers its drivers
