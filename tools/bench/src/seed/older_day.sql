-- Runs after day.sql. Copies the day's events and tasks to 400 days earlier, as published and
-- finished, so that there is a day of each to prune.

INSERT INTO outbound_event (id, event_id, detail_type, detail, created_at, published_at)
SELECT id - 1000000, UUID(), detail_type, detail, created_at - INTERVAL 400 DAY,
  created_at - INTERVAL 400 DAY
FROM outbound_event WHERE id > 1000000;

INSERT INTO task (id, task_key, kind, subject, member_id, charge_id, payload, status, tries, created_at)
SELECT id - 1000000, SHA2(task_key, 256), kind, subject, member_id, charge_id, payload, 'DONE', 3,
  created_at - INTERVAL 400 DAY
FROM task WHERE id > 1000000;
