"""A camera's pose from points, and the directions in which it sees them."""

import cv2
import numpy as np
from jaxtyping import Float

from itok_ros.geometry.transforms import Points, Pose, rigid


def solve_pnp(points: Points, seen: Float[np.ndarray, "n 2"]) -> Pose | None:
    """The camera from the points' frame, or None if none fits. `seen` holds x/z and y/z."""
    try:
        found, turn, shift = cv2.solvePnP(points, seen, np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP)
    except cv2.error:  # The points lie on one line.
        return None
    return rigid(cv2.Rodrigues(turn)[0], shift.ravel()) if found else None
