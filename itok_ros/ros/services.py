"""The node's services. Slow handlers run on threads of their own, so the executor never waits."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.task import Future
from std_srvs.srv import Trigger

import itok_ros.srv as srv
from itok_ros.errors import ItokError
from itok_ros.ros import requests
from itok_ros.ros.faults import explain
from itok_ros.ros.session import Session

MAX_WAITING = 32
"""Requests in each lane."""

Handler = Callable[[Session, Any, Any], None]

SERVICES: dict[str, tuple[Any, Handler, str]] = {
    "query": (srv.QueryObjects, requests.query, "search"),
    "get_object": (srv.GetObject, requests.get_object, "objects"),
    "name_object": (srv.NameObject, requests.name_object, "objects"),
    "forget_object": (srv.ForgetObject, requests.forget_object, "objects"),
    "tokenize": (Trigger, requests.tokenize, "tokenizer"),
    "save": (srv.MapFile, requests.save, "files"),
    "load": (srv.MapFile, requests.load, "files"),
    "reset": (Trigger, requests.reset, "files"),
    "render": (srv.RenderMap, requests.render, "pictures"),
}
"""Each with its lane. A lane never waits for another."""
_THREADS = {"search": 4}
"""So that one slow search does not hold up the next. Other lanes serve their requests in order."""


class _Lane:
    def __init__(self, name: str) -> None:
        self.threads = ThreadPoolExecutor(_THREADS.get(name, 1))
        self.waiting = 0


def create_services(node: Node, active_session: Callable[[], Session]) -> None:
    """`active_session` raises if the node is not active."""
    lanes = {lane: _Lane(lane) for *_, lane in SERVICES.values()}
    for name, (kind, handler, lane) in SERVICES.items():
        node.create_service(
            kind,
            f"~/{name}",
            _callback(node, active_session, handler, lanes[lane]),
            # Deep enough that a burst is refused by name, not dropped by the middleware.
            qos_profile=QoSProfile(depth=8 * MAX_WAITING),
            callback_group=ReentrantCallbackGroup(),
        )


def _callback(
    node: Node, active_session: Callable[[], Session], handler: Handler, lane: _Lane
) -> Callable:
    def handle(request: Any, response: Any) -> Any:
        try:
            handler(active_session(), request, response)
        except Exception as error:
            return type(response)(success=False, message=explain(error))
        response.success = True
        return response

    def handle_in_lane(request: Any, response: Any, done: Future) -> None:
        done.set_result(handle(request, response))
        if executor := node.executor:
            executor.wake()

    async def callback(request: Any, response: Any) -> Any:
        with suppress(ItokError):  # An inactive node says so in the lane.
            if requests.is_quick(active_session(), request):
                return handle(request, response)  # Changing threads would take as long again.
        if lane.waiting >= MAX_WAITING:
            response.message = f"busy: {MAX_WAITING} requests are already waiting"
            return response
        lane.waiting += 1
        done = Future(executor=node.executor)
        lane.threads.submit(handle_in_lane, request, response, done)
        try:
            return await done
        finally:
            lane.waiting -= 1

    return callback
