"""Keyframes in, objects out. The node and the command line are both shells on this."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from itok_ros.allocator import keep_freed_memory
from itok_ros.geometry.transforms import Points, invert
from itok_ros.language.describer import Describer
from itok_ros.language.meaning import Patches
from itok_ros.language.model import Embedding, LanguageModel
from itok_ros.mapping.closure import is_jump
from itok_ros.mapping.object_map import ObjectMap
from itok_ros.mapping.objects import Box, Event
from itok_ros.mapping.search import Match, Query, search
from itok_ros.mapping.sightings import find_sightings, reduced
from itok_ros.scene.token_scene import TokenScene, View
from itok_ros.sensors.frame import Capture, Frame
from itok_ros.sensors.keyframes import KeyframePicker
from itok_ros.sensors.upright import upright_quarters
from itok_ros.settings import Settings
from itok_ros.tokenizer.load import choose_device, load_tokenizer
from itok_ros.tokenizer.paper.chaining import continued, started


@dataclass(frozen=True, eq=False)
class Instance:
    id: int
    """The map's, or 0 if the batch could not be placed in the map."""
    group: int
    label: str
    confidence: float
    centroid: Points
    box: Box
    embedding: Embedding


@dataclass(frozen=True, eq=False)
class BatchResult:
    scene: TokenScene
    instances: tuple[Instance, ...]
    events: tuple[Event, ...]
    new_views: int
    """So many of the scene's last views were in no earlier batch."""

    def object_ids(self, view: View) -> np.ndarray:
        """The view's pixels as the map's ids."""
        ids = np.zeros(self.scene.group_count + 1, np.int32)
        for instance in self.instances:
            ids[instance.group + 1] = instance.id
        return ids[view.ids]


@dataclass(frozen=True, eq=False)
class _Prepared:
    """All the work on one frame, which the batches that hold it share."""

    frame: Frame
    quarters: int
    encoded: Any
    patches: Patches | None


@dataclass
class _Batch:
    overlap: list[_Prepared] = field(default_factory=list)
    new: list[_Prepared] = field(default_factory=list)


class Pipeline:
    """One thread may feed it; any thread may query it meanwhile."""

    def __init__(
        self, settings: Settings | None = None, object_map: ObjectMap | None = None
    ) -> None:
        keep_freed_memory()
        self.settings = settings or Settings()
        self.map = object_map or ObjectMap()
        self._tokenizer = load_tokenizer(self.settings)
        self.language = LanguageModel(choose_device(self.settings.device))
        self._describer = Describer(self.language)
        self._chain: tuple[ObjectMap, TokenScene] | None = None
        self._batches: defaultdict[str, _Batch] = defaultdict(_Batch)

    def add(self, frame: Frame) -> BatchResult | None:
        """Takes a keyframe, and gives a result when that completes a batch."""
        prepared, earlier = self._prepare(frame), None
        batch = self._batches[frame.stream]
        if any(_world_jumped(old.frame, frame) for old in batch.overlap + batch.new):
            earlier = self.flush(frame.stream)
            batch = self._batches[frame.stream] = _Batch()
        batch.new.append(prepared)
        full = len(batch.overlap) + len(batch.new) >= self.settings.views
        return self.flush(frame.stream) if full else earlier

    def flush(self, stream: str = "") -> BatchResult | None:
        """Tokenizes a part-filled batch."""
        batch = self._batches[stream]
        new, batch.new = batch.new, []  # a failure costs these frames, and no later ones
        if not new:
            return None
        result = self._process(batch.overlap + new, len(new))
        batch.overlap = new[-1:] if self.settings.views > 1 else []
        return result

    def run(self, captures: Iterable[Capture]) -> Iterator[BatchResult]:
        """Maps a whole recording: picks its keyframes, drops none, and flushes at the end."""
        pickers = defaultdict[str, KeyframePicker](lambda: KeyframePicker(self.settings))
        for capture in captures:
            if keyframe := pickers[capture.stream].offer(capture):
                if keyframe.frame.world_from_odom is not None:
                    self.map.follow(keyframe.frame.world_from_odom, capture.stamp_ns)
                if result := self.add(keyframe.frame):
                    yield result
        yield from filter(None, map(self.flush, pickers))

    def tokenize(self, frames: Sequence[Frame]) -> TokenScene:
        """The tokenizer alone, on one batch: no embeddings, and the map is not touched."""
        batch = [self._prepare(frame, embed=False) for frame in frames]
        return _turned_back(self._tokenizer.tokenize([one.encoded for one in batch]), batch)

    def query(self, query: Query | str) -> list[Match]:
        return search(self.map, Query(query) if isinstance(query, str) else query, self.language)

    def _prepare(self, frame: Frame, embed: bool = True) -> _Prepared:
        quarters = upright_quarters(frame, self.settings.up)
        upright = frame.turned(quarters)
        encoded = self._tokenizer.encode(upright)
        patches = self._describer.encode(upright) if embed else None
        return _Prepared(frame, quarters, encoded, patches)

    def _process(self, batch: Sequence[_Prepared], new_views: int) -> BatchResult:
        scene = self._tokenizer.tokenize([one.encoded for one in batch])
        placed = scene.metric
        if any(one.frame.world_from_camera is None for one in batch):
            scene, placed = self._chained(scene, overlaps=len(batch) > new_views)
        patches = [one.patches for one in batch if one.patches is not None]
        scene, evidence = self._describer.describe(scene, patches, new_views)
        # The shared view is in the map already, and may show things that have since left.
        views = [reduced(view, self.settings.max_range) for view in scene.views[-new_views:]]
        sightings = find_sightings(scene, views, evidence, self.settings)
        ids, events = dict.fromkeys(sightings, 0), []
        if placed:
            self.map.metric = scene.metric
            update = self.map.update(sightings, views)
            ids, events = update.ids, update.events
        instances = tuple(
            Instance(ids[group], group, s.label, s.confidence, s.centroid, s.box, s.embedding)
            for group, s in sightings.items()
        )
        return BatchResult(_turned_back(scene, batch), instances, tuple(events), new_views)

    def _chained(self, scene: TokenScene, overlaps: bool) -> tuple[TokenScene, bool]:
        """An unposed batch enters the map only if it starts it, or shares a view with its last."""
        chain, stream = self._chain, scene.views[0].frame.stream
        if chain and overlaps and (chain[0], chain[1].views[0].frame.stream) == (self.map, stream):
            scene = continued(scene, chain[1])
        elif len(scene.views) > 1 and not self.map.objects():
            scene = started(scene, self.settings.up)
        else:
            return scene, False
        self._chain = self.map, scene
        return scene, True


def _world_jumped(before: Frame, now: Frame) -> bool:
    if before.world_from_odom is None or now.world_from_odom is None:
        return False
    assert before.world_from_camera is not None
    new_from_old = now.world_from_odom @ invert(before.world_from_odom)
    return is_jump(new_from_old, before.world_from_camera[:3, 3])


def _turned_back(scene: TokenScene, batch: Sequence[_Prepared]) -> TokenScene:
    views = tuple(
        View(
            replace(view.frame.turned(-one.quarters), source_pixels=one.frame.source_pixels),
            np.ascontiguousarray(np.rot90(view.ids, -one.quarters)),
        )
        for view, one in zip(scene.views, batch, strict=True)
    )
    return replace(scene, views=views)
