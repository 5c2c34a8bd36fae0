-- Content: the node, error and traceback of the run's latest failure.
ALTER TABLE threadkeep_runs ADD COLUMN failure text;
