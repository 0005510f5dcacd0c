"""From photos and videos to the dish and the food in them."""
