-- Optuna gets a database and a user of its own, so that a pipeline's pod cannot reach MLflow's tables.
\getenv password OPTUNA_PASSWORD
CREATE USER optuna PASSWORD :'password';
CREATE DATABASE optuna OWNER optuna;
