-- The cutover renames `stored_cause` to `cause`.
ALTER TABLE batch_failed_record
  ADD KEY by_status_cause (status, stored_cause) COMMENT 'Lists one cause in the order of the ids',
  ADD KEY by_failed_at (status, failed_at, job_name, stored_cause, retry_count) COMMENT 'Covers the filters of a list of some days';
