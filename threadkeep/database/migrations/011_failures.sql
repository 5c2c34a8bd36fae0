-- `status` counts recent failures, at a cost that does not grow with the older ones.
CREATE INDEX threadkeep_runs_failed ON threadkeep_runs (ended_at) WHERE status = 'failed';
CREATE INDEX threadkeep_calls_failed ON threadkeep_calls (ended_at) WHERE status IN ('failed', 'timeout');
