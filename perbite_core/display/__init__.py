"""Pictures and 3D scenes of a stored run, for people to check it by."""
