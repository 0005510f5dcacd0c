"""The run folder: its journal, its schema and the queries over it."""
