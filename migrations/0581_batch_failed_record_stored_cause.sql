ALTER TABLE batch_failed_record
  ADD cause VARCHAR(16) NOT NULL DEFAULT 'BAD_REPLY' COMMENT 'The code for why it last failed, such as LEFT_OUT or HTTP_404',
  ADD KEY by_cause (status, job_name, cause, failed_at);
