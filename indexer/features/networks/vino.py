"""OpenVINO without its telemetry. Importing it sends an event unless it is told not to, so it is imported only here."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov
from openvino import opset13 as ops

__all__ = ["ops", "ov"]
