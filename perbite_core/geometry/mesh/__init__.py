"""Triangle meshes: topology, repair and volume."""
