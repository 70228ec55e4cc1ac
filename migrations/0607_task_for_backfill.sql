-- Earlier payments have no tasks for their look-ups. This task adds them after the upgrade.
INSERT INTO task (task_key, kind, subject, status, due_at)
SELECT 'PAYMENT_BACKFILL', 'PAYMENT_BACKFILL', '', 'OPEN', NOW(6) FROM DUAL
WHERE EXISTS (SELECT 1 FROM charge WHERE completed_at IS NOT NULL)
  AND NOT EXISTS (SELECT 1 FROM task WHERE task_key = 'PAYMENT_BACKFILL');
