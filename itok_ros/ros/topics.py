"""Subscriptions that fit their publishers, and publishers whose QoS users can override."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.subscription import Subscription

_POLICIES = (
    QoSPolicyKind.HISTORY,
    QoSPolicyKind.DEPTH,
    QoSPolicyKind.RELIABILITY,
    QoSPolicyKind.DURABILITY,
)


def profile(depth: int, reliable: bool = True, latched: bool = False) -> QoSProfile:
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )


def advertise(node: Node, kind: type, topic: str, qos: QoSProfile) -> Publisher:
    return node.create_publisher(
        kind, topic, qos, qos_overriding_options=QoSOverridingOptions(_POLICIES)
    )


def type_name(kind: type) -> str:
    return f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}"


class MatchedSubscription:
    """Subscribes with the type and the strongest QoS that all of the topic's publishers offer.

    Best effort loses most large images, and a reliable subscription hears nothing at all from a
    best-effort publisher, so no fixed choice works.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        kinds: Sequence[type],
        callback: Callable[[Any], None],
        depth: int,
        given_parameters: Collection[str] = (),
    ) -> None:
        self.topic = topic
        self.problem = ""
        self.publishers = 0
        self._node, self._callback, self._depth = node, callback, depth
        self._kinds = {type_name(kind): kind for kind in kinds}
        prefix = f"qos_overrides.{topic}.subscription."
        overridden = [kind for kind in _POLICIES if prefix + kind.name.lower() in given_parameters]
        self._overrides = QoSOverridingOptions(overridden)
        self._choice = (kinds[0], True, False)
        self._subscription: Subscription | None = None
        self.refresh()

    def refresh(self) -> None:
        """Call now and then: publishers come and go."""
        offers = self._node.get_publishers_info_by_topic(self.topic)
        usable = [offer for offer in offers if offer.topic_type in self._kinds]
        self.publishers = len(usable)
        choice = self._choice
        if usable:
            self.problem = ""
            profiles = [offer.qos_profile for offer in usable]
            choice = (
                self._kinds[usable[0].topic_type],
                all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in profiles),
                all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in profiles),
            )
        elif offers:
            wanted = " or ".join(self._kinds)
            self.problem = f"{self.topic} carries {offers[0].topic_type}, not {wanted}"
        else:
            self.problem = f"nothing publishes {self.topic}"
        if self._subscription is None or choice != self._choice:
            self.close()
            kind, reliable, latched = self._choice = choice
            self._subscription = self._node.create_subscription(
                kind,
                self.topic,
                self._callback,
                profile(self._depth, reliable, latched),
                qos_overriding_options=self._overrides,
            )

    def alternatives(self) -> list[str]:
        """Other topics of a type that would do."""
        return sorted(
            topic
            for topic, types in self._node.get_topic_names_and_types()
            if self._kinds.keys() & set(types)
            and self._node.count_publishers(topic)
            and not topic.startswith(self._node.get_fully_qualified_name() + "/")
        )

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = None
