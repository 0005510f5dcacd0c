"""Where stages run: actors, scheduling and the Ray session."""

from perbite_ray.runs import Observer, run

__all__ = ["Observer", "run"]
