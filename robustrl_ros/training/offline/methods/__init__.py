"""The offline methods. Each subclasses `base.Algorithm`, and has a line in `training/methods.py`."""
