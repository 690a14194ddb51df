"""The stages of the DAG: plain functions, one for each pod, that share nothing but a run folder."""
