"""Submitting and scheduling pipelines. No other package imports kfp or kubernetes."""
