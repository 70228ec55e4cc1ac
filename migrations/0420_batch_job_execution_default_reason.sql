ALTER TABLE batch_job_execution
  ADD COLUMN default_reason_keys INT NULL COMMENT 'The number of keys in a retry''s default reason; NULL if a person gave the reason'
