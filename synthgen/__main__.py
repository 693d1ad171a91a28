"""`python -m synthgen`, and `blender -b -P synthgen/__main__.py -- …` in a checkout."""

import sys
from pathlib import Path

if not __package__:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from synthgen.cli import main, main_in_blender

sys.exit(main_in_blender() if "bpy" in sys.modules and not __package__ else main())
