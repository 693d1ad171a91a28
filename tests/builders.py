"""Scene builders for the tests of runs. Files in the folder $TROUBLE make samples go wrong."""

import os
import random
import signal
import time
from pathlib import Path

import numpy as np

from synthgen import materials, shapes


def build(scene, rng):
    trouble = Path(os.environ.get("TROUBLE", "nowhere"))
    for token in sorted(trouble.glob("*")):
        token.unlink()
        if token.stem == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if token.stem == "raise":
            raise ZeroDivisionError("the builder's own fault")
        if token.stem == "blind":
            scene.camera = None
        if token.stem == "hang":
            time.sleep(600)
        break
    glow = materials.glowing(np.array([random.random(), rng.random(), 1]), 0.5)
    shapes.add(scene, shapes.shape("rock", rng), (0, rng.uniform(2, 3), 0), material=glow)
