"""The DAGs. `python -m pipelines` compiles them into pipelines/compiled/."""
