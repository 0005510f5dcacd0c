"""Manifests, folders, photos and meshes, read into typed records."""
