"""Draws things with MuJoCo's offscreen renderer. No physics runs."""

import atexit
import os
from collections.abc import Sequence

import numpy as np

from itok_ros.geometry.camera import Camera
from itok_ros.geometry.transforms import Pose, invert, move, rigid
from itok_ros.sensors.frame import Color, Depth, Ids
from itok_ros.training.simulator.parts import Stock, Thing

# MuJoCo picks its GL back end on import; this one needs neither a screen nor a GPU.
os.environ.setdefault("MUJOCO_GL", "osmesa")
import mujoco

LARGEST = (640, 480)
MAX_PARTS = 5000
NEAR, FAR = 0.05, 20.0


class Renderer:
    """Compiles the stock once; each picture then only fills in a list of shapes."""

    def __init__(self, stock: Stock) -> None:
        self._model = model = _compile(stock)
        self._gl = mujoco.GLContext(*LARGEST)
        atexit.register(self._gl.free)
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene = mujoco.MjvScene(model, MAX_PARTS)
        self._geoms = self._scene.geoms
        self._materials = {name: model.material(name).id for name in stock.textures}
        self._meshes = {}
        for name in stock.meshes:
            # The compiler moves each mesh to its own centre and axes.
            number, rotation = model.mesh(name).id, np.empty(9)
            mujoco.mju_quat2Mat(rotation, model.mesh_quat[number])
            self._meshes[name] = number, rigid(rotation.reshape(3, 3), model.mesh_pos[number])

    def light(self, rng: np.random.Generator, room_size: np.ndarray) -> None:
        """A ceiling lamp that casts shadows, and two soft lights."""
        self._scene.nlight = 3
        for number, light in enumerate(self._scene.lights[:3]):
            lamp = number == 0
            kinds = mujoco.mjtLightType
            light.type = kinds.mjLIGHT_SPOT if lamp else kinds.mjLIGHT_DIRECTIONAL
            light.pos[:] = room_size * (*rng.uniform(-0.3, 0.3, 2), 0.95)
            light.dir[:] = rng.normal((0, 0, -1), 0.1) if lamp else rng.normal((0, 0, -0.3), 1)
            light.dir[:] /= np.linalg.norm(light.dir)
            light.castshadow, light.headlight, light.cutoff, light.exponent = lamp, 0, 75, 1.5
            light.attenuation[:] = (1, 0, 0)
            light.diffuse[:] = rng.uniform(0.1, 0.55 if lamp else 0.35) * rng.uniform(0.9, 1, 3)
            light.ambient[:] = rng.uniform(0.08, 0.18)
            light.specular[:] = rng.uniform(0, 0.3)

    def render(
        self, things: Sequence[Thing], camera: Camera, world_from_camera: Pose
    ) -> tuple[Color, Depth, Ids]:
        """The principal point is taken to be the middle of the image."""
        self._gl.make_current()
        self._fill(things, camera, invert(world_from_camera))
        for eye in self._scene.camera:
            eye.pos[:] = world_from_camera[:3, 3]
            eye.forward[:], eye.up[:] = world_from_camera[:3, 2], -world_from_camera[:3, 1]
            top = NEAR * camera.height / 2 / camera.fy
            eye.frustum_near, eye.frustum_far = NEAR, FAR
            eye.frustum_top, eye.frustum_bottom = top, -top
        color, buffer = self._draw(camera, ids=False)
        coded, _ = self._draw(camera, ids=True)
        depth = NEAR / (1 - buffer * (1 - NEAR / FAR))
        ids = coded[..., 0] + 256 * coded[..., 1].astype(np.uint16)
        return color, np.where(ids > 0, depth, 0).astype(np.float32), ids

    def _fill(self, things: Sequence[Thing], camera: Camera, camera_from_world: Pose) -> None:
        parts = [(number, piece) for number, thing in enumerate(things) for piece in thing]
        placements = np.array([piece.placement for _, piece in parts])
        x, y, z = move(camera_from_world, placements[:, :3, 3]).T
        reach = z + np.linalg.norm(placements[:, :3, :3], axis=(1, 2)) * 1.5
        seen = (abs(x) < reach * camera.cx / camera.fx) & (abs(y) < reach * camera.cy / camera.fy)
        shown = np.flatnonzero(seen)[:MAX_PARTS]
        self._scene.ngeom = len(shown)
        for geom, index in zip(self._geoms, shown, strict=False):
            number, piece = parts[index]
            mesh, mesh_from_compiled = self._meshes[piece.mesh]
            placement = piece.placement @ mesh_from_compiled
            rgba = np.append(piece.look.color, 1).astype(np.float32)
            kind, axes = mujoco.mjtGeom.mjGEOM_MESH, placement[:3, :3].ravel()
            mujoco.mjv_initGeom(geom, kind, np.ones(3), placement[:3, 3].copy(), axes, rgba)
            geom.dataid, geom.segid, geom.texcoord = 2 * mesh, number, 1
            geom.category = mujoco.mjtCatBit.mjCAT_STATIC
            geom.matid = self._materials.get(piece.look.texture or "", -1)

    def _draw(self, camera: Camera, ids: bool) -> tuple[np.ndarray, np.ndarray]:
        flags = mujoco.mjtRndFlag
        self._scene.flags[flags.mjRND_SEGMENT] = self._scene.flags[flags.mjRND_IDCOLOR] = ids
        self._scene.flags[flags.mjRND_SHADOW] = not ids
        viewport = mujoco.MjrRect(0, 0, *camera.size)
        color = np.empty((camera.height, camera.width, 3), np.uint8)
        buffer = np.empty((camera.height, camera.width), np.float32)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(color, buffer, viewport, self._context)
        return color[::-1].copy(), buffer[::-1]


def _compile(stock: Stock) -> mujoco.MjModel:
    spec = mujoco.MjSpec()
    spec.visual.global_.offwidth, spec.visual.global_.offheight = LARGEST
    spec.visual.quality.offsamples, spec.visual.quality.shadowsize = 0, 1024
    spec.visual.map.shadowscale, spec.stat.extent = 1.0, 5.0
    for name, image in stock.textures.items():
        height, width, _ = image.shape
        texture = spec.add_texture(
            name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=width, height=height, nchannel=3
        )
        texture.data = image.tobytes()
        spec.add_material(name=name).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    for name, mesh in stock.meshes.items():
        spec.add_mesh(
            name=name,
            uservert=mesh.vertices.ravel(),
            userface=mesh.faces.ravel(),
            usertexcoord=mesh.uv.ravel(),
            inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
            smoothnormal=True,
        )
    return spec.compile()
