"""From positions to money."""
