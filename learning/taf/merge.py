"""From a stack to one finished all-in-focus picture."""

from pathlib import Path

from imaging.errors import InputError
from imaging.finish import Finish
from imaging.frame_paths import locate
from imaging.picture_files import check_picture_size
from imaging.pictures import read_header
from imaging.progress import Progress, part, silent
from imaging.refocus import Result
from imaging.sharp_picture import check_outputs, write_sharp
from imaging.stack import Stack
from learning.taf.config import FitConfig
from learning.taf.fit import fit


def merge(
    stack: Stack,
    out: Path,
    finish: Finish | None = None,
    config: FitConfig | None = None,
    progress: Progress = silent,
    overwrite: bool = False,
) -> Result:
    """Fit the stack and write its picture, as `write_sharp` does. Returns the fit."""
    finish = finish or Finish()
    files = {locate(frame.path)[0] for frame in stack.frames + stack.novel}
    for path in filter(None, (out, finish.depth_out)):
        if path.exists() and any(map(path.samefile, files)):
            raise InputError(f"{path} is one of the photographs: choose another name")
    check_outputs(out, finish, overwrite)
    check_picture_size(out, read_header(stack.frames[0].path).size)
    result = fit(stack, config, part(progress, 0, 0.95))
    progress("saving", 0.95)
    write_sharp(result, out, finish, overwrite=overwrite)
    progress("done", 1)
    return result
