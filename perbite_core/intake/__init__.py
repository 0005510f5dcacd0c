"""From an item's states to what was eaten, with intervals."""
