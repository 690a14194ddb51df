"""Checks of a card: `doctor`, `vram`, `nightly`, `qualify` and `regress`."""
