"""A plate in a unitless mesh: finding it, fitting its surface and cutting it away."""
