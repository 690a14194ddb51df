"""From positions on the test days to a verdict, a report and MLflow's scores."""
