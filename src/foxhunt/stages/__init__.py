"""What the commands do, as plain functions that share nothing but a run folder.

The DAG is `plan`, `extract`, `split`, `train` and `compare`, which ends in `scoring`. `local` runs it here, and `pod`
one task at a time. `tune`, `promote` and `predict` work beside it, and `hardware` checks a card.
"""
