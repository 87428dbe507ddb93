"""Gives a batch's groups their meaning."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from itok_ros.language.close_looks import CloseLooks
from itok_ros.language.meaning import Evidence, Patches, factorise, group_evidence
from itok_ros.language.model import LanguageModel
from itok_ros.scene.token_scene import TokenScene
from itok_ros.sensors.frame import Frame


class Describer:
    def __init__(self, language: LanguageModel) -> None:
        self._language = language
        self._close_looks = CloseLooks()

    def encode(self, frame: Frame) -> Patches:
        """The work that depends on one frame alone."""
        return self._language.patches([frame.color])[0]

    def describe(
        self, scene: TokenScene, patches: Sequence[Patches], new_views: int
    ) -> tuple[TokenScene, list[Evidence]]:
        """The scene with its meaning, and what each of its new views says of each group."""
        views, groups = scene.views, scene.group_count
        evidence = [group_evidence(v.ids, p, groups) for v, p in zip(views, patches, strict=True)]
        for number, window in self._close_looks.choose(scene, views[-new_views:]):
            view = views[number - new_views]
            close = self._language.patches([view.frame.color[window]])[0]
            evidence[number - new_views] += group_evidence(view.ids[window], close, groups)
        meaning = factorise(scene, patches, torch.stack(evidence).sum(dim=0))
        return replace(scene, meaning=meaning), evidence[-new_views:]
