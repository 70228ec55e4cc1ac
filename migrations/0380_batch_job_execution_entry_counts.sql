ALTER TABLE batch_job_execution
  ADD unchanged_count BIGINT NOT NULL DEFAULT 0 COMMENT 'The part of stored_count whose record was already stored as it is',
  ADD replaced_count BIGINT NOT NULL DEFAULT 0 COMMENT 'Listed entries that shared their key with an earlier entry of the run';
