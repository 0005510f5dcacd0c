"""The `moge` shape: the visible surface in a depth map, completed into a solid."""
