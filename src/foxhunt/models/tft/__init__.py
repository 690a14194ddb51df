"""A Temporal Fusion Transformer (Lim, Arik, Loeff and Pfister, 2021)."""
