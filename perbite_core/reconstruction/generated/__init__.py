"""The `hunyuan3d` and `sam3d` shapes: a generated mesh, scaled and cleaned."""
