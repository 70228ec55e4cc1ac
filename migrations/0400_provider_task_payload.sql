-- Prepares this table to become the task queue.
ALTER TABLE provider_task
  ADD payload JSON NULL COMMENT 'What the handler needs besides the subject, if anything';
