"""Overlays, pictures and 3D scenes, for people to check a result by."""
