from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from itok_ros.cli.main import main
from itok_ros.errors import ItokError
from itok_ros.tokenizer.small.links import link_views
from itok_ros.tokenizer.small.network import WEIGHTS_NAME, SmallNetwork
from itok_ros.training import trainer
from itok_ros.training.dataset import SimulatedClips
from itok_ros.training.trainer import Recipe, train

CPU = torch.device("cpu")
RECIPE = Recipe(steps=8, clips=1, rate=0.02, seed=5)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, losses = tmp_path_factory.mktemp("run"), []
    train(RECIPE, folder, CPU, lambda step, loss: losses.append(loss["proposal"]))
    return folder, losses


def test_training_lowers_the_loss_and_leaves_a_model_root(run):
    folder, losses = run
    assert np.mean(losses[-2:]) < 0.85 * np.mean(losses[:2])
    assert isinstance(SmallNetwork.load(folder), SmallNetwork)


def test_simulated_depth_poses_and_ids_agree_across_views(run):
    first, second, _ = SimulatedClips(run[0] / "clips", RECIPE.seed, CPU)[0]
    poses = torch.stack([first.world_from_camera, second.world_from_camera])
    link = link_views([first.cells, second.cells], poses)[0, 1]
    assert link.sum(dim=1).mean() > 0.1
    assert (link * (first.shares @ second.shares.T)).sum() > 0.8 * link.sum()


def test_a_stopped_run_resumes_to_the_same_weights(run, tmp_path, monkeypatch):
    def stop_at_five(step, losses):
        if step == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "SAVE_EVERY", 4)
    (tmp_path / "clips").symlink_to(run[0] / "clips")
    with pytest.raises(KeyboardInterrupt):
        train(RECIPE, tmp_path, CPU, stop_at_five)
    steps = []
    train(RECIPE, tmp_path, CPU, lambda step, losses: steps.append(step))
    assert steps == [5, 6, 7, 8]
    whole, resumed = (load_file(folder / WEIGHTS_NAME) for folder in (run[0], tmp_path))
    torch.testing.assert_close(resumed, whole)


def test_another_recipe_cannot_take_over_a_run(run):
    with pytest.raises(ItokError, match="holds a run of"):
        train(replace(RECIPE, seed=6), run[0], CPU, print)


def test_damaged_weights_are_refused_by_name(run, tmp_path):
    (tmp_path / WEIGHTS_NAME).write_bytes((run[0] / WEIGHTS_NAME).read_bytes()[:100_000])
    with pytest.raises(ItokError, match="cannot read the weights"):
        SmallNetwork.load(tmp_path)


def test_the_command_leaves_a_model_and_a_picture_of_its_losses(run, tmp_path):
    (tmp_path / "clips").symlink_to(run[0] / "clips")
    assert main(["train", "--out", str(tmp_path), "--steps", "2", "--clips", "1"]) == 0
    assert isinstance(SmallNetwork.load(tmp_path), SmallNetwork)
    assert cv2.imread(str(tmp_path / "losses.png")).std() > 0
