"""A frame's payload: for each keypoint its signature, token, polar position, scale and orientation.

It is a series of 24-byte records, so three 64-bit words each. The first record is a header, whose first two words are
the width and height of the image in which the keypoints were found. The others are sorted by prototype.
"""

import numpy as np

from indexer.features.sift import Keypoints

RECORD = np.dtype([("signature", "<u8", 2), ("packed", "<u4"), ("theta", "<u2"), ("scale", "u1"), ("angle", "u1")])
PROTOTYPE_BITS, TOKEN_BITS = 10, 18  # `packed` has, from its low end: the prototype, its child, and the radius
RADIUS_STEPS = 1 << 14  # in a radius of 1. Positions are normalised by width and height, so a corner is at 0.71
THETA_STEPS, ANGLE_STEPS = 65536, 256  # in a full turn
SCALE_STEPS = 24  # in a doubling of the diameter, counted from 1 pixel


def polar(keypoints: Keypoints) -> tuple[np.ndarray, np.ndarray]:
    """Radius, and angle in radians, about the centre of the image, whose width and height count as 1."""
    x, y = (keypoints.geometry[:, :2] / (keypoints.width, keypoints.height) - 0.5).T
    return np.hypot(x, y), np.arctan2(y, x)


def scale_steps(keypoints: Keypoints) -> np.ndarray:
    """Each keypoint's diameter, as a payload holds it."""
    return (np.log2(keypoints.geometry[:, 2]) * SCALE_STEPS).round().clip(0, 255).astype(np.uint8)


def turn_steps(radians: np.ndarray, steps: int) -> np.ndarray:
    """Angles, rounded to so many `steps` of a full turn."""
    return (radians * (steps / (2 * np.pi))).round().astype(np.int64) % steps


def pack(keypoints: Keypoints, prototypes: np.ndarray, children: np.ndarray, signatures: np.ndarray) -> bytes:
    """From each keypoint's (n,) prototype, (n,) child of that, and (n, 2) signature."""
    records = np.zeros(len(keypoints), RECORD)
    radius, theta = polar(keypoints)
    records["signature"], records["theta"] = signatures, turn_steps(theta, THETA_STEPS)
    records["packed"] = (
        (radius * RADIUS_STEPS).round().astype(int) << TOKEN_BITS | children << PROTOTYPE_BITS | prototypes
    )
    records["scale"], records["angle"] = scale_steps(keypoints), turn_steps(keypoints.geometry[:, 3], ANGLE_STEPS)
    header = np.array([keypoints.width, keypoints.height, 0], "<u8")
    return header.tobytes() + records[np.argsort(prototypes, kind="stable")].tobytes()


def unpack(records: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The prototypes, their children, and the (n, 2) positions as fractions of the image's width and height."""
    radius, token = np.divmod(records["packed"].astype(np.int64), 1 << TOKEN_BITS)
    children, prototypes = np.divmod(token, 1 << PROTOTYPE_BITS)
    theta = records["theta"] * np.float32(2 * np.pi / THETA_STEPS)
    return prototypes, children, 0.5 + np.column_stack([np.cos(theta), np.sin(theta)]) * radius[:, None] / RADIUS_STEPS
