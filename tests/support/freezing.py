"""A plug-in that freezes the bridge just after it has checked its own pulse, in the call that a file names."""

import os
import signal
from pathlib import Path

from robustrl_ros.drivers import diagnosis
from robustrl_ros.messages.unitree import unitree_go, unitree_hg


def freeze_in(module, name):
    call = getattr(module, name)

    def frozen(*arguments, **keywords):
        order = Path(os.environ["FAULT_FILE"])
        if order.read_text() == name:
            order.write_text("")
            os.kill(os.getpid(), signal.SIGSTOP)
        return call(*arguments, **keywords)

    setattr(module, name, frozen)


freeze_in(diagnosis, "danger")
freeze_in(unitree_hg, "write_command")
freeze_in(unitree_go, "write_command")
