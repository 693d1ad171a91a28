"""Synthetic data from Blender: scenes, cameras and Cycles rendering.

Everything here runs in a stock Blender. `config` and `cli` load without bpy.
"""
