"""The learners and the baselines. They do not import each other."""
