"""The typed records that pass between steps."""
