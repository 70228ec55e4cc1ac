ALTER TABLE batch_job_execution
  ADD KEY by_created_at (created_at),
  ADD KEY by_open_failures (open_failure_count),
  ADD KEY by_window_start (job_name, window_start);
