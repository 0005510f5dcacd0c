"""What foods weigh and contain."""
