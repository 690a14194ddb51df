"""From bars to features, and the cache that holds them."""
