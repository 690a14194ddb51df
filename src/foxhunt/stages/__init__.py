"""What the commands do, as plain functions that share nothing but a run folder.

The DAG is `plan`, `extract`, `split`, `train` and `compare`. `local` runs it here, and `pod` one task at a time.
`tune`, `promote`, `predict` and `outside` work beside it, and `doctor`, `vram`, `nightly` and `qualify` check a card.
"""
