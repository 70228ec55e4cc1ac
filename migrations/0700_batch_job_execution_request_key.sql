ALTER TABLE batch_job_execution
  ADD COLUMN request_key CHAR(64) NULL COMMENT 'Identifies the console request that started it, so that a repeat starts no second run',
  ADD COLUMN stopped_seconds BIGINT NOT NULL DEFAULT 0 COMMENT 'Time after its start that it spent stopped or failed, before it was resumed',
  ADD UNIQUE KEY once (request_key);
