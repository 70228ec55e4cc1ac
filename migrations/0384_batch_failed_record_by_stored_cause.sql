ALTER TABLE batch_failed_record ADD KEY by_stored_cause (status, job_name, stored_cause, failed_at);
