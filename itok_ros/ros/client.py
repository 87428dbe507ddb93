"""A small client for planners. It imports no torch."""

import secrets
import threading
import time
from typing import Any

import cv2
import numpy as np
import rclpy
from jaxtyping import Bool
from rclpy.executors import SingleThreadedExecutor

import itok_ros.msg as msg
import itok_ros.srv as srv
from itok_ros.errors import ItokError

_RETRY, _TICK = 0.5, 0.05


class Client:
    """Calls block, and raise `ItokError` if the node refuses or does not answer.

    It spins a node of its own, so it may be used from any thread or callback once `rclpy.init`
    has run. `server` is the full name of the itok node, and `timeout` is in seconds.
    """

    def __init__(self, server: str = "/itok", timeout: float = 30.0) -> None:
        self._server, self._timeout = server.rstrip("/"), timeout
        self._node = rclpy.create_node(
            f"_itok_client_{secrets.token_hex(4)}",
            use_global_arguments=False,
            start_parameter_services=False,
            enable_rosout=False,
        )
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._clients: dict[str, Any] = {}
        self._lock = threading.Lock()

    def find(self, text: str = "", **fields: Any) -> list[msg.Match]:
        """Best first, and empty if the thing is not there. `fields` are those of QueryObjects."""
        return list(self.call(srv.QueryObjects, "query", text=text, **fields).matches)

    def wait_for(self, text: str, patience: float, **fields: Any) -> msg.Match | None:
        """The best match as soon as there is one, or None after `patience` seconds."""
        deadline = time.monotonic() + patience
        while not (matches := self.find(text, **fields)) and time.monotonic() < deadline:
            time.sleep(_RETRY)
        return matches[0] if matches else None

    def get(self, object_id: int, frame_id: str = "") -> srv.GetObject.Response:
        return self.call(srv.GetObject, "get_object", id=object_id, frame_id=frame_id)

    def call(self, kind: Any, service: str, /, **fields: Any) -> Any:
        """Any of the node's services, such as `call(MapFile, "save", name="kitchen.itok")`."""
        name = f"{self._server}/{service}"
        with self._lock:
            if name not in self._clients:
                self._clients[name] = self._node.create_client(kind, name)
            client = self._clients[name]
            if not client.wait_for_service(self._timeout):
                raise ItokError(f"nothing serves {name}: is the node running?")
            future = client.call_async(kind.Request(**fields))
            # With `spin_until_future_complete`, finished tasks pile up and each call gets slower.
            deadline = time.monotonic() + self._timeout
            while not future.done() and time.monotonic() < deadline and self._node.context.ok():
                self._executor.spin_once(_TICK)
            if not future.done():
                client.remove_pending_request(future)
                raise ItokError(f"{name} did not answer within {self._timeout:g} s")
        response = future.result()
        if not getattr(response, "success", True):
            raise ItokError(getattr(response, "message", f"{name} refused"))
        return response

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()


def decode_mask(mask: msg.Mask, batch: msg.InstanceArray) -> Bool[np.ndarray, "height width"]:
    """The mask at the size of the published image of `batch.views[mask.view]`."""
    view, roi = batch.views[mask.view], mask.roi
    full = np.zeros((view.height, view.width), bool)
    inside = cv2.imdecode(np.frombuffer(mask.image.data, np.uint8), cv2.IMREAD_GRAYSCALE)
    full[roi.y_offset : roi.y_offset + roi.height, roi.x_offset : roi.x_offset + roi.width] = inside
    return full
