-- Finished refunds get a task too, because it holds their count of tries.
INSERT INTO task (task_key, kind, subject, member_id, charge_id, status, tries, due_at, claim_token,
  last_result, created_at)
SELECT CONCAT('REFUND:', id), 'REFUND', id, member_id, charge_id, IF(status = 'PENDING', 'OPEN', 'DONE'),
  tries, due_at, claim_token, last_error, created_at
FROM refund_request
WHERE NOT EXISTS (SELECT 1 FROM task WHERE task_key = CONCAT('REFUND:', refund_request.id))
ORDER BY id;
