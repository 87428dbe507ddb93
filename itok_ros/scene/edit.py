"""Editing as operations on tokens: nothing is optimised, and what is not named is not touched.

Groups keep their numbers through every edit but `compact`. Views stay as they were taken.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from itok_ros.errors import ItokError
from itok_ros.geometry.transforms import Pose, quaternion_xyzw, rigid
from itok_ros.scene import harmonics
from itok_ros.scene.gaussians import Gaussians
from itok_ros.scene.token_scene import Meaning, TokenScene, View


def isolate(scene: TokenScene, groups: Iterable[int]) -> TokenScene:
    return _with_anchors(scene, _members(scene, groups))


def remove(scene: TokenScene, groups: Iterable[int]) -> TokenScene:
    return _with_anchors(scene, ~_members(scene, groups))


def move(scene: TokenScene, groups: Iterable[int], new_from_old: Pose) -> TokenScene:
    members = _members(scene, groups)
    moved = transform(replace(_with_anchors(scene, members), views=()), new_from_old)
    changed = {
        name: getattr(scene.gaussians, name).index_put((members,), getattr(moved.gaussians, name))
        for name in ("means", "rotations_wxyz", "sh")
    }
    anchors = scene.anchors.index_put((members,), moved.anchors)
    return replace(scene, anchors=anchors, gaussians=replace(scene.gaussians, **changed))


def insert(
    scene: TokenScene, source: TokenScene, groups: Iterable[int], new_from_old: Pose
) -> TokenScene:
    """Copies groups of `source`. In rising order, they are numbered from `scene.group_count`."""
    added = transform(compact(replace(isolate(source, groups), views=())), new_from_old)
    own, void = scene.assignment[:, :-1], scene.assignment[:, -1:]
    assignments = [
        torch.cat([functional.pad(own, (0, added.group_count)), void], dim=1),
        functional.pad(added.assignment, (scene.group_count, 0)),
    ]
    _, each, coefficients, _ = map(max, scene.gaussians.sh.shape, added.gaussians.sh.shape)
    parts = [_padded(part.gaussians, each, coefficients) for part in (scene, added)]
    return replace(
        scene,
        anchors=torch.cat([scene.anchors, added.anchors]),
        assignment=torch.cat(assignments),
        gaussians=Gaussians.concatenate(parts),
        metric=scene.metric and source.metric,
        meaning=_joined_meaning(scene, added),
    )


def transform(scene: TokenScene, new_from_old: Pose, scale: float = 1.0) -> TokenScene:
    """The whole scene with its cameras: scaled about the origin, then moved."""
    pose, gaussians = checked_pose(new_from_old), scene.gaussians
    matrix = scene.anchors.new_tensor(pose)

    def place(points: Tensor) -> Tensor:
        return scale * points @ matrix[:3, :3].T + matrix[:3, 3]

    x, y, z, w = quaternion_xyzw(pose)
    turn = matrix.new_tensor([[w, x, y, z], [-x, w, z, -y], [-y, -z, w, x], [-z, y, -x, w]])
    gaussians = Gaussians(
        place(gaussians.means),
        gaussians.rotations_wxyz @ turn,
        scale * gaussians.scales,
        gaussians.opacities,
        harmonics.rotate(gaussians.sh, torch.from_numpy(pose[:3, :3])),
    )
    views = tuple(_transformed_view(view, pose, scale) for view in scene.views)
    return replace(scene, anchors=place(scene.anchors), gaussians=gaussians, views=views)


def compact(scene: TokenScene) -> TokenScene:
    """Drops the groups that own no anchor, and numbers the others from 0."""
    kept = occupied_groups(scene)
    new_ids = np.zeros(scene.group_count + 1, np.uint16)
    new_ids[np.array(kept, int) + 1] = range(1, len(kept) + 1)
    meaning = scene.meaning
    return replace(
        scene,
        assignment=functional.normalize(scene.assignment[:, [*kept, -1]], p=1),
        views=tuple(replace(view, ids=new_ids[view.ids]) for view in scene.views),
        meaning=meaning and replace(meaning, embeddings=meaning.embeddings[kept]),
    )


def occupied_groups(scene: TokenScene) -> list[int]:
    return [group for group in scene.labels.unique().tolist() if group != scene.group_count]


def centroid(scene: TokenScene, groups: Iterable[int]) -> Float[np.ndarray, "3"]:
    return scene.anchors[_members(scene, groups)].mean(dim=0).double().cpu().numpy()


def checked_pose(pose: ArrayLike) -> Pose:
    matrix = np.array(pose, np.float64)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
        raise ItokError("a pose must be a finite 4x4 matrix")
    rotation = matrix[:3, :3]
    orthonormal = np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-2)
    if not (orthonormal and np.linalg.det(rotation) > 0 and np.allclose(matrix[3], [0, 0, 0, 1])):
        raise ItokError("a pose must be rigid: a rotation and a translation, with no scale")
    return matrix


def _members(scene: TokenScene, groups: Iterable[int]) -> Bool[Tensor, "anchor"]:
    wanted = [int(group) for group in groups]
    if missing := set(wanted) - set(occupied_groups(scene)):
        raise ItokError(f"the scene has no group {min(missing)}")
    return torch.isin(scene.labels, scene.labels.new_tensor(wanted))


def _with_anchors(scene: TokenScene, kept: Bool[Tensor, "anchor"]) -> TokenScene:
    return replace(
        scene,
        anchors=scene.anchors[kept],
        assignment=scene.assignment[kept],
        gaussians=scene.gaussians.apply(lambda values: values[kept]),
        meaning=scene.meaning and replace(scene.meaning, codes=scene.meaning.codes[kept]),
    )


def _padded(gaussians: Gaussians, each: int, coefficients: int) -> Gaussians:
    """Filled up with unseen Gaussians and empty colour bands."""
    _, has_each, has_coefficients, _ = gaussians.sh.shape
    slots = torch.arange(each, device=gaussians.sh.device)
    filled = gaussians.apply(lambda values: values[:, slots % has_each])
    sh = functional.pad(filled.sh, (0, 0, 0, coefficients - has_coefficients))
    return replace(filled, opacities=filled.opacities * (slots < has_each), sh=sh)


def _joined_meaning(scene: TokenScene, added: TokenScene) -> Meaning | None:
    known = scene.meaning or added.meaning
    if known is None:
        return None

    def blank(part: TokenScene) -> Meaning:
        embeddings = known.basis.new_zeros(part.group_count, known.basis.shape[1])
        codes = known.basis.new_zeros(len(part.anchors), len(known.basis))
        return replace(known, embeddings=embeddings, codes=codes)

    own, other = scene.meaning or blank(scene), added.meaning or blank(added)
    if other.model != own.model or other.basis.shape[1] != own.basis.shape[1]:
        raise ItokError(f"embeddings of {other.model} cannot join those of {own.model}")
    # A scene has one basis, so codes in another keep only what this one can express.
    same = torch.equal(other.basis, own.basis)
    codes = other.codes if same else other.codes @ other.basis @ own.basis.pinverse(1e-6)
    embeddings = torch.cat([own.embeddings, other.embeddings])
    return replace(own, embeddings=embeddings, codes=torch.cat([own.codes, codes]))


def _transformed_view(view: View, new_from_old: Pose, scale: float) -> View:
    frame = view.frame
    changed = {
        name: new_from_old @ rigid(pose[:3, :3], scale * pose[:3, 3])
        for name in ("world_from_camera", "world_from_odom")
        if (pose := getattr(frame, name)) is not None
    }
    depth = None if frame.depth is None else scale * frame.depth
    return replace(view, frame=replace(frame, depth=depth, **changed))
