"""A recipe: all that decides a dataset's samples. Loads without bpy."""

import dataclasses
import difflib
import math
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from imaging.dataset import SPLITS, Dataset, Split, file_hash
from imaging.display import Display
from imaging.errors import InputError
from imaging.folders import read_text
from imaging.options import key_of, typed_value
from synthgen import inputs
from synthgen.config import LightSetConfig, RgbdConfig, SceneConfig, SourceConfig, StackConfig
from synthgen.presets import PRESETS

KINDS: dict[str, tuple[type, ...]] = {
    "taf": (SceneConfig, StackConfig),
    "display": (SourceConfig, LightSetConfig, Display),
    "rgbd": (RgbdConfig,),
}
GENERATION = 1  # goes up when the same settings would give other samples
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Recipe:
    kind: str
    configs: tuple[Any, ...]  # one of each class in KINDS[kind]

    @property
    def source(self) -> Any:
        return self.configs[0]

    @property
    def display(self) -> Display:
        return self.configs[1].display(self.configs[2])

    @cached_property
    def scene_files(self) -> tuple[Path, ...]:
        """The users' own whole scenes, which samples take in turn."""
        if pictures := getattr(self.source, "rgbd", None):
            return inputs.rgbd_folders(pictures)
        return inputs.files([self.source.blend] if self.source.blend else [], inputs.SCENES)

    @property
    def count(self) -> int:
        return self.source.count or max(1, math.ceil(len(self.scene_files) / self._share))

    @property
    def _share(self) -> float:
        return self.source.blend_share

    def scene(self, index: int) -> tuple[Path | None, int]:
        """A sample's file and how often it was used before, or None and the sample's index."""
        before = math.ceil(index * self._share)
        if not self.scene_files or math.ceil((index + 1) * self._share) == before:
            return None, index
        turn, number = divmod(before, len(self.scene_files))
        return self.scene_files[number], turn

    def split(self, index: int) -> Split:
        """By scene. Golden steps keep the shares at any count, so a dataset can grow."""
        file, shares = self.scene(index)[0], self.source.splits
        place = (self.scene_files.index(file) if file else index) * _GOLDEN % 1 * sum(shares)
        return SPLITS[(place >= shares[0]) + (place >= shares[0] + shares[1])]

    def settings(self) -> dict[str, Any]:
        """What differs from the defaults, by the names that a recipe file uses."""
        return {
            key_of(field): getattr(config, field.name)
            for config in self.configs
            for field in dataclasses.fields(config)
            if getattr(config, field.name) != field.default
        }

    def record(self) -> dict[str, Any]:
        """The settings as JSON for `make_recipe`, in any process."""
        return {
            key: _plain(value, lambda p: str(p.resolve())) for key, value in self.settings().items()
        }

    def dataset(self, folder: Path) -> Dataset:
        """Files count by their contents, so another machine may keep them elsewhere."""
        settings = {key: value for key, value in self.settings().items() if key != "count"}

        def contents(path: Path) -> str:
            if folder.resolve().is_relative_to(path.resolve()):
                raise InputError(f"{folder} cannot be inside {path}, which the recipe reads")
            return inputs.contents_hash(path)

        recipe = {key: _plain(value, contents) for key, value in settings.items()}
        if self.source.builder:
            script, name = inputs.builder_parts(self.source.builder)
            recipe["builder"] = f"{file_hash(script)[:16]}:{name}"
        inputs.stock_files(self.source)
        return Dataset(folder, self.kind, self.count, recipe | {"generation": GENERATION})


def _plain(value: Any, path_text: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item, path_text) for item in value]
    if isinstance(value, Path):
        return path_text(value)
    if isinstance(value, float) and (math.isinf(value) or value.is_integer()):
        return "inf" if math.isinf(value) else int(value)
    return value


def make_recipe(kind: str, **settings: Any) -> Recipe:
    """Settings have the names of the command's options, with `_` or `-`."""
    return _made(kind, _typed(kind, settings, Path()))


def _fields(kind: str) -> dict[str, tuple[type, dataclasses.Field[Any]]]:
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
    return {key_of(f): (config, f) for config in KINDS[kind] for f in dataclasses.fields(config)}


def _typed(kind: str, settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    fields, typed = _fields(kind), {}
    for given, value in settings.items():
        key = given.replace("-", "_")
        if key not in fields:
            raise InputError(f"unknown setting {given!r}; {_hint(key, value, kind)}")
        if key in typed:
            raise InputError(f"{key} is set twice")
        try:
            typed[key] = typed_value(*fields[key], value, folder)
        except InputError as error:
            raise InputError(f"{given}: {error}") from None
    if typed.get("builder"):
        typed["builder"] = str((folder / Path(typed["builder"]).expanduser()).absolute())
    return typed


def _hint(key: str, value: Any, kind: str) -> str:
    if isinstance(value, dict):
        return "a recipe has no tables: remove that heading"
    if others := [other for other in KINDS if key in _fields(other)]:
        return f"it is for kind = {others[0]!r}, and this is {kind!r}"
    if key in ("out", "workers", "shard", "scheduler", "device", "threads", "retries"):
        return f"it is no part of the data: pass --{key} to the command"
    close = difflib.get_close_matches(key.lower(), [*_fields(kind), "kind", "preset"], 1, 0.5)
    return f"did you mean {close[0]!r}?" if close else f"see `synth {kind} --help`"


def _made(kind: str, typed: dict[str, Any]) -> Recipe:
    fields = _fields(kind)
    configs = (
        config(**{fields[key][1].name: v for key, v in typed.items() if fields[key][0] is config})
        for config in KINDS[kind]
    )
    return Recipe(kind, tuple(configs))


def _preset(name: object) -> dict[str, Any]:
    if str(name) not in PRESETS:
        raise InputError(f"{name} is neither a file nor a preset ({', '.join(PRESETS)})")
    return tomllib.loads(PRESETS[str(name)])


def load_recipe(name: Path | str, **changes: Any) -> Recipe:
    """A TOML file or a preset's name. Paths in a file start at its folder."""
    path, base = Path(name), {}
    if not path.is_file():
        settings = _preset(name)
    else:
        try:
            settings = tomllib.loads("\n".join(read_text(path).splitlines()))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(
                f"{path} is not valid TOML: {error}. Text goes in quotes, and a Windows path in "
                "single ones"
            ) from None
    try:
        base = _preset(settings.pop("preset")) if "preset" in settings else {}
        kind = settings.pop("kind", base.pop("kind", None))
        kind = kind.lower() if isinstance(kind, str) else kind
        if kind is None:
            close = difflib.get_close_matches("kind", [*map(str.lower, settings)], 1, 0.7)
            found = f"; did you mean 'kind' for {close[0]!r}?" if close else ""
            raise InputError(f"it needs a kind ({', '.join(KINDS)}) or a preset{found}")
        typed = _typed(kind, base, Path()) | _typed(kind, settings, path.parent)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return _made(kind, typed | _typed(kind, changes, Path()))
