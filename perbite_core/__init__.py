"""Food, geometry and results."""
