"""The steps of a measurement: plain functions from small records to small records."""
