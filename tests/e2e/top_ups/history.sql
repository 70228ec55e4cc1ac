-- For each row of `top_up`, which top_ups.sql leaves behind, adds one row to each table that grows.

INSERT INTO charge_event (id, title, kind, bonus_percent, starts_at, ends_at, priority, active, created_at,
  changed_at)
SELECT n + 10, 'Ended', 'PERIOD', 10, at, at + INTERVAL 1 HOUR, 0, TRUE, at, at + INTERVAL 1 MINUTE FROM top_up;

INSERT INTO charge_event_version (event_id, terms, replaced_at) SELECT 1, '{}', at FROM top_up;

INSERT INTO product_version (product_id, cans, prices, active, sort_order, created_at)
SELECT 'cans_100', 100, '{"KRW": "10000"}', TRUE, 0, at FROM top_up;

INSERT INTO charge_event_job (charge_id, member_id, event_id, is_test, bonus_cans, status, created_at, done_at)
SELECT charge_id, member_id, n + 10, FALSE, 10, 'DONE', at, at FROM top_up;

INSERT INTO task (task_key, kind, subject, member_id, charge_id, status, created_at)
SELECT SHA2(n, 256), 'SILENT_REFUND_CHECK', n, member_id, charge_id, 'DONE', at FROM top_up;

INSERT INTO charge (id, member_id, product_id, gateway, status, cans, amount, currency, implicit, created_at)
SELECT REPLACE(charge_id, '-8000-', '-9000-'), member_id, 'cans_100', 'APPLE', 'REQUEST', 100, 10000, 'KRW',
  FALSE, at
FROM top_up;
