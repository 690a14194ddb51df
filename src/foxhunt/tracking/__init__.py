"""MLflow, fed from the event logs of a run folder. Only `sync` imports it, and only in a process of its own."""
