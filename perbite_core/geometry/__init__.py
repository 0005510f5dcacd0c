"""Functions of arrays: plate pose, shape, plate removal, repair and registration."""
