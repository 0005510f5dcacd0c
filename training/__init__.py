"""Generated scenes, and the fitting of the small heads that ship with PerBite."""
