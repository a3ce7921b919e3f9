"""OpenVINO without its telemetry. Importing it sends an event unless it is told not to, so it is imported only here."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import numpy as np
import openvino as ov
from openvino import opset13 as ops

__all__ = ["ops", "ov"]

# The first exchange with NumPy fills tables under a C++ lock, and lets go of the GIL meanwhile. A second thread would
# wait for that lock while holding the GIL, for ever. So the first exchange happens here, where no other thread can.
ov.Tensor(np.zeros(1, np.float32)).data.fill(0)
