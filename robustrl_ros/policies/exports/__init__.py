"""Cards from the files that legged trainers export. Importing this registers every importer in `trainers/`."""

import importlib
import pkgutil

from robustrl_ros.policies.exports import trainers

for _module in pkgutil.iter_modules(trainers.__path__, f"{trainers.__name__}."):
    importlib.import_module(_module.name)
