"""Carrying out the pipeline: runners, planning, the stage cache and provenance."""
