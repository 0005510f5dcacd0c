"""The surfaces that food rests on, and their fitting to masks, point maps and meshes."""
