"""What the Blender extension asks of its worker, beyond the `afterlens` commands.

    python -m afterlens.worker TASK JSON

Not a public interface: the extension always runs the copy that it came with.
"""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Any

from afterlens.commands import print_notes
from afterlens.startup import tune_process
from imaging.errors import InputError, exit_status
from imaging.folders import new_file
from imaging.progress import json_lines


def _reply(path: Path, content: dict[str, Any]) -> None:
    with new_file(path, overwrite=True) as staging:
        staging.write_text(json.dumps(content, default=str), encoding="utf-8")


def check(out: str) -> None:
    from afterlens.doctor import worker_findings

    json_lines("loading torch", 0.3)
    found = worker_findings()
    missing = [text.partition(":")[0] for _, works, text in found if not works]
    if missing:
        raise InputError(f"this Python lacks packages: {'; '.join(missing)}")
    _reply(Path(out), {"device": found[-1][2]})


def settings(folder: str, out: str) -> None:
    from imaging.open_stack import recorded_stack

    stack = recorded_stack(Path(folder))
    _reply(Path(out), dataclasses.asdict(stack))
    print_notes(stack.notes)


def animate(result: str, shots: str, out: str, suffix: str, first: int) -> None:
    from imaging.refocus_files import load_result
    from learning.taf.config import Shot
    from learning.taf.render import render_frames

    listed = [Shot(**shot) for shot in json.loads(Path(shots).read_text(encoding="utf-8"))]
    render_frames(load_result(Path(result)), listed, Path(out), suffix, "auto", json_lines, first)


def preview(result: str, side_px: int, folder: str) -> None:
    """Answer each line of standard input, a shot, with picture.npy and then reply.json."""
    import cv2
    import numpy as np

    from imaging.photographs import shown
    from imaging.refocus_files import load_result
    from learning.taf.config import Shot
    from learning.taf.rendering.preview import depth_under, reduced, render_preview

    small = reduced(load_result(Path(result)), side_px)
    picture = np.lib.format.open_memmap(
        Path(folder, "picture.npy"), "w+", np.float32, (*small.window[:1:-1], 4)
    )
    for line in sys.stdin:
        request = json.loads(line)
        shot, reply = Shot(**request["shot"]), dict[str, Any]()
        try:
            if "pick" in request:
                reply = {"depth_m": depth_under(small, shot, *request["pick"])}
            else:
                codes = shown(small, render_preview(small, shot))
                cv2.cvtColor(cv2.flip(codes, 0), cv2.COLOR_RGB2RGBA, picture)
        except InputError as error:
            reply = {"error": str(error)}
        _reply(Path(folder, "reply.json"), reply)


if __name__ == "__main__":
    tune_process()
    task = {f.__name__: f for f in (check, settings, animate, preview)}[sys.argv[1]]
    sys.exit(exit_status(lambda: task(**json.loads(sys.argv[2]))))
