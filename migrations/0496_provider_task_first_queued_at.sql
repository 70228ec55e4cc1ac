-- Reopening a task resets created_at but keeps the id, so pruning needs to know which tasks are out of order.
ALTER TABLE provider_task
  ADD COLUMN first_queued_at TIMESTAMP(6) NULL COMMENT 'When it was first queued; NULL unless it was queued again';
