"""From segmented views to closed food meshes: the shape back ends, and multi-view fusion."""
