"""Scale references: what places a camera in the table frame, in millimetres."""
