"""Loading Blender, with a message that says what is missing."""

from imaging.errors import InputError

SYSTEM_LIBRARIES = (
    "libx11-6 libxrender1 libxfixes3 libxi6 libxext6 libxkbcommon0 libsm6 libice6 libgl1"
)


def require_blender() -> str:
    """Load bpy and return its version."""
    try:
        import bpy
    except ModuleNotFoundError:
        raise InputError('rendering needs Blender: pip install ".[synth]" on Python 3.13') from None
    except ImportError as error:
        raise InputError(
            f"Blender cannot load ({error}). On Debian or Ubuntu: "
            f"sudo apt-get install {SYSTEM_LIBRARIES}"
        ) from None
    return bpy.app.version_string
