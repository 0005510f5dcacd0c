"""Where stages run: actors, scheduling and the Ray session."""
