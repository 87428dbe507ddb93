"""The line that says what a figure was measured on."""

import os
import platform
from pathlib import Path

import torch


def describe() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.machine()
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    cores = f"{len(os.sched_getaffinity(0))} cores, {torch.get_num_threads()} threads"
    return f"{processor}, {cores}, {gpu}, torch {torch.__version__}"
