"""Generated meals, and the renderer that photographs them."""
