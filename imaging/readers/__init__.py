"""One module for each kind of picture file, each with a `header` and a `decode`.

`imaging.pictures` chooses among them. Never loaded inside Blender.
"""
