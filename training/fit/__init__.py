"""From scenes and real photos to the fitted heads and their graphs."""
