"""The `fast` profile's models: DINOv2 with fitted heads, and SAM 2.1."""
