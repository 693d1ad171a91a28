"""What a result keeps of its photographs, besides their light. Never loaded inside Blender."""

from dataclasses import replace

from imaging.exif_tags import passed_on, read_tags
from imaging.pictures import gamut_of, read_header
from imaging.refocus import Result, Source
from imaging.stack import Stack


def with_source(result: Result, stack: Stack) -> Result:
    """A result that the solver has given in the photographs' primaries, in Rec. 709 and with their
    profile, and the EXIF of the one at the middle exposure."""
    paths = [frame.path for frame in stack.frames]
    gamut, middle = gamut_of(paths), result.camera.typical("ev")
    typical = min(result.camera.frames, key=lambda frame: abs(frame.ev - middle))
    path = next(path for path in paths if path.name == typical.file)
    exif = tuple(passed_on(read_tags(path)).items())
    source = Source(gamut.profile, exif, read_header(path).kind == "float")
    radiance = gamut.to_rec709(result.radiance)
    return replace(result, radiance=radiance, source=source)
