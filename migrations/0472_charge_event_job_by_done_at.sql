ALTER TABLE charge_event_job
  ADD KEY by_done_at (done_at, created_at) COMMENT 'Finds the jobs that were paid on a day, and the recent unpaid ones',
  ADD KEY by_refunded (event_id, refunded_cans, created_at) COMMENT 'Finds the refunded jobs of a promotion, and its first job';
