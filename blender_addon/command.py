"""`blender -c synthgen …`"""

import bpy

_handles: list[object] = []


def _synthgen(arguments: list[str]) -> int:
    from synthgen.cli import main

    return main(arguments, in_blender=True)


def start() -> None:
    _handles.append(bpy.utils.register_cli_command("synthgen", _synthgen))


def stop() -> None:
    bpy.utils.unregister_cli_command(_handles.pop())
