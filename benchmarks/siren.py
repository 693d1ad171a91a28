"""The paper's method: the cost of a step beside the authors' code, and what a preset reaches.

python -m benchmarks.siren step STACK [AUTHORS]    STACK is 384 × 256, in the authors' layout
python -m benchmarks.siren fit STACK... [-- OPTIONS OF `taf fit`]

AUTHORS is a checkout of Hans1984/TAF, which needs torchvision, tensorboard and imageio. Its
train.py runs unchanged, but with `.cuda()` doing nothing. Its VGG16 is random, or has no layers.
"""

import contextlib
import itertools
import os
import resource
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from benchmarks.measure import Cost, afterlens, evaluated, row, table

_VGG = "timm/vgg16.tv_in1k"
_STEPS = 4  # the authors' code draws previews before its sixth


def _timed_steps(who: str, stack: str, vgg: str, scratch: str) -> None:
    import torch
    from torch.optim.optimizer import register_optimizer_step_post_hook

    ends: list[float] = []

    def stepped(*_: object) -> None:
        ends.append(time.perf_counter())
        if len(ends) > _STEPS:
            seconds = statistics.median(b - a for a, b in itertools.pairwise(ends))
            megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
            print(Cost(seconds, megabytes), file=sys.__stdout__, flush=True)
            os._exit(0)

    register_optimizer_step_post_hook(stepped)
    if who == "ours":
        from afterlens.cli import main

        options = ["--method", "siren", "--preset", "paper", *["--perceptual", vgg] * bool(vgg)]
        main(["taf", "fit", stack, "--out", f"{scratch}/r", "--device", "cpu", *options])
    import torchvision

    blank = torchvision.models.vgg16() if vgg else SimpleNamespace(features=[])
    torchvision.models.vgg16 = lambda **_: blank
    for owner in (torch.Tensor, torch.nn.Module):
        setattr(owner, "cuda", lambda self: self)  # noqa: B010
    sys.path.insert(0, who)
    sys.argv[1:] = ["--save_path", scratch, "--base_path", f"{stack}/"]
    with contextlib.redirect_stdout(sys.stderr):
        runpy.run_path(f"{who}/train.py")


def _step(stack: str, *authors: str) -> None:
    table("One frame's step", "Afterlens", *["The authors' code"] * len(authors))
    for name, vgg in (("Without VGG16", ""), ("With VGG16", _VGG)):
        costs = []
        for who in ("ours", *authors):
            with tempfile.TemporaryDirectory() as scratch:
                command = [
                    sys.executable,
                    "-m",
                    "benchmarks.siren",
                    "time",
                    who,
                    stack,
                    vgg,
                    scratch,
                ]
                costs.append(subprocess.check_output(command, text=True).strip())
        row(name, *costs)


def _fit(*words: str) -> None:
    split = words.index("--") if "--" in words else len(words)
    table("Stack", "PSNR", "SSIM", "AbsRel", "Novel PSNR", "Fit")
    for stack in words[:split]:
        with tempfile.TemporaryDirectory() as scratch:
            result = Path(scratch, "r")
            options = ("--method", "siren", *words[split + 1 :])
            cost = afterlens("taf", "fit", stack, "--out", result, *options)
            found = evaluated(stack, result, psnr=2, ssim=3, abs_rel=3, novel_psnr=2)
        row(Path(stack).name, *found, cost)


if __name__ == "__main__":
    if sys.argv[1] == "time":
        _timed_steps(*sys.argv[2:])
    (_step if sys.argv[1] == "step" else _fit)(*sys.argv[2:])
