"""A Video4Linux webcam in place of `cv2.VideoCapture`."""

from collections import deque

import cv2
import numpy as np

from imaging.sensor import Sensor
from imaging.tone import ToneCurve


class VideoCapture:
    """`look()` notes the scene as it is now, and returns what gives its radiance. Frames wait in a
    queue of four, so the next one is always old."""

    def __init__(self, look, backend="V4L2"):
        self.look, self.backend, self.queue, self.plugged = look, backend, deque(), True
        self.controls = {
            cv2.CAP_PROP_AUTO_EXPOSURE: 3.0,
            cv2.CAP_PROP_EXPOSURE: 156.0 if backend == "V4L2" else -6.0,
            cv2.CAP_PROP_AUTO_WB: 1.0,
            cv2.CAP_PROP_WB_TEMPERATURE: 4600.0,
        }
        self.rng, self.sensor = np.random.default_rng(0), Sensor(ToneCurve.named("gamma"), 4000)

    def isOpened(self):
        return True

    def getBackendName(self):
        return self.backend

    def get(self, control):
        return self.controls.get(control, -1.0)

    def set(self, control, value):
        automatic = self.get(cv2.CAP_PROP_AUTO_EXPOSURE) != 1
        if control not in self.controls or not self.plugged:
            return False
        if self.backend == "MSMF" and control == cv2.CAP_PROP_AUTO_EXPOSURE:
            self.controls[control] = 3.0
            return bool(value)  # 0 would be an exposure of 2^0 seconds, which is out of range
        if self.backend == "MSMF" and control == cv2.CAP_PROP_EXPOSURE:
            self.controls[cv2.CAP_PROP_AUTO_EXPOSURE] = 1.0
        elif control == cv2.CAP_PROP_EXPOSURE:
            if automatic:
                return False
            value = min(max(value, 3), 2047)
        self.controls[control] = float(value)
        return True

    def grab(self):
        while len(self.queue) < 5:
            self.queue.append((self.look(), dict(self.controls)))
        self.grabbed = self.queue.popleft()
        return self.plugged

    def retrieve(self):
        scene, controls = self.grabbed
        radiance, value = scene(), controls[cv2.CAP_PROP_EXPOSURE]
        gain = 100 * (value / 1e4 if self.backend == "V4L2" else 2**value)
        if controls[cv2.CAP_PROP_AUTO_EXPOSURE] != 1:
            gain = 0.18 / (radiance.mean() + 1e-6)
        return True, self.sensor.capture(radiance, np.log2(gain), self.rng)[..., ::-1]

    def release(self):
        pass
