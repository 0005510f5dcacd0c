"""Cameras, masks, meshes and registration. Nothing here knows of food."""
