"""The `prior` shape: the food's silhouette, given a thickness by a learned prior."""
