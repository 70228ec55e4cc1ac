ALTER TABLE provider_task
  CHANGE provider_id subject TEXT NOT NULL COMMENT 'The id of what the task is about, such as a receipt or a refund',
  MODIFY task_key CHAR(64) NOT NULL COMMENT 'Chosen by the kind, so that the same work is queued only once',
  MODIFY kind VARCHAR(32) NOT NULL COMMENT 'Selects the handler and the retry policy',
  MODIFY member_id VARCHAR(128) NULL COMMENT 'The member it concerns, if any',
  MODIFY charge_id CHAR(36) NULL COMMENT 'The charge it concerns, if any';
