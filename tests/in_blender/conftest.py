"""These tests run inside Blender, on the installed zip. ../test_extension.py starts them."""

import importlib
import os

import pytest

PACKAGE = "bl_ext.user_default.afterlens"


@pytest.fixture(scope="session")
def extension():
    import bpy

    zip_file = os.environ["AFTERLENS_ZIP"]
    bpy.ops.extensions.package_install_files(
        filepath=zip_file, repo="user_default", enable_on_install=True
    )
    return importlib.import_module(PACKAGE)


@pytest.fixture
def preferences(extension):
    import bpy

    chosen = bpy.context.preferences.addons[PACKAGE].preferences
    chosen.source, chosen.python = "EXISTING", os.environ["AFTERLENS_PYTHON"]
    return chosen


@pytest.fixture
def scene(preferences, tmp_path):
    """A glossy ball before a chequered wall, saved in a folder with an awkward name."""
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True)
    scene = bpy.context.scene
    bpy.ops.object.camera_add(location=(0, -1, 0), rotation=(1.5708, 0, 0))
    scene.camera = bpy.context.object
    bpy.ops.object.light_add(type="SUN", rotation=(1.2, 0, 0.3))
    bpy.context.object.data.energy = 3
    bpy.ops.mesh.primitive_plane_add(size=3, location=(0, 1, 0), rotation=(1.5708, 0, 0))
    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.15, location=(0, 0, 0))
    bpy.ops.object.shade_smooth()
    for name, roughness, scale in (("Plane", 1, 11), ("Sphere", 0.25, 45)):
        material = bpy.data.materials.new(name)
        material.use_nodes = True
        nodes, links = material.node_tree.nodes, material.node_tree.links
        place, checks = nodes.new("ShaderNodeNewGeometry"), nodes.new("ShaderNodeTexVoronoi")
        checks.inputs["Scale"].default_value = scale
        links.new(place.outputs["Position"], checks.inputs["Vector"])
        links.new(checks.outputs["Color"], nodes["Principled BSDF"].inputs["Base Color"])
        nodes["Principled BSDF"].inputs["Roughness"].default_value = roughness
        bpy.data.objects[name].data.materials.append(material)
    render = scene.render
    render.resolution_x, render.resolution_y, render.engine = 120, 80, "CYCLES"
    scene.cycles.samples, scene.cycles.use_denoising = 4, False
    (tmp_path / "my scène").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "my scène" / "a.blend"))
    return scene
