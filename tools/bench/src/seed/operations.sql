-- Adds @failures failed records, and a tenth as many of everything else that operators list.
-- Every fifth run is a range recollection. The last run holds half of the failures and every call;
-- the other half are spread over the earlier runs, and half of those are resolved.

SET @rows = @failures DIV 10;
INSERT INTO batch_job (job_name) VALUES ('ShipDetailUpdateJob');

INSERT INTO batch_job_execution (id, job_name, api_key, executor, status, reason, requested_by,
  key_count, stored_count, created_at, started_at, ended_at)
SELECT i + 1, 'ShipDetailUpdateJob', 'SHIP_DETAIL_UPDATE_API', IF(i % 5 = 4, 'MANUAL', 'NORMAL'),
  IF(i % 50 = 0, 'FAILED', 'COMPLETED'), IF(i % 5 = 4, CONCAT('Correction ', i), NULL),
  IF(i % 5 = 4, 'operator', NULL), 500, 500, at, at, at + INTERVAL 1 MINUTE
FROM (SELECT i, NOW(6) - INTERVAL @rows - i HOUR AS at FROM counter WHERE i < @rows) AS run;

INSERT INTO batch_recollection_history (id, api_key, api_key_name, executor, range_from, range_to,
  has_overlap)
SELECT id, api_key, 'Ship details', executor, DATE(created_at), DATE(created_at), id % 25 <> 5
FROM batch_job_execution WHERE executor = 'MANUAL';

INSERT INTO batch_failed_record (id, job_name, record_key, status, retry_count, execution_id,
  error_message, resolved_at, resolved_by)
SELECT i + 1, 'ShipDetailUpdateJob', 1000000 + i, IF(resolved, 'RESOLVED', 'FAILED'), i % 5,
  LEAST(1 + i DIV 5, @rows), 'the reply did not contain this key', IF(resolved, NOW(6), NULL),
  IF(resolved, 'operator', NULL)
FROM (SELECT i, i < @failures / 2 AND i % 2 AS resolved FROM counter WHERE i < @failures) AS failure;

INSERT INTO batch_execution_failure (execution_id, failed_record_id, is_open)
SELECT execution_id, id, status = 'FAILED' FROM batch_failed_record;

UPDATE batch_job_execution
JOIN (SELECT execution_id AS id, COUNT(*) AS failed, SUM(is_open) AS still_open
      FROM batch_execution_failure GROUP BY execution_id) AS failures USING (id)
SET key_count = key_count + failed, failed_count = failed, open_failure_count = still_open;

INSERT INTO batch_api_call_log (execution_id, url, attempt, http_status, elapsed_ms, reply_bytes,
  called_at)
SELECT @rows, CONCAT('https://ships.example/details?imoNumbers=', REPEAT('1000000,', 99), i), 1, 200,
  120, 20000, NOW(6)
FROM counter WHERE i < @rows;

INSERT INTO collected_record (job_name, record_key, payload)
SELECT 'ShipDetailUpdateJob', 2000000 + i, JSON_OBJECT('ShipName', CONCAT('SHIP ', i))
FROM counter WHERE i < @rows;

INSERT INTO admin_action (actor, action, target, member_id, detail)
SELECT 'operator', 'job.retry', i + 1, CONCAT('member-', i), JSON_OBJECT() FROM counter WHERE i < @rows;

INSERT INTO unapplied_payment (payment_key, notice, gateway, cause, detail, evidence, status)
SELECT CONCAT('BOOTPAY:stray-', i), '', 'BOOTPAY', 'UNKNOWN_ORDER', 'no charge has this order id',
  JSON_OBJECT('kind', 'PAYMENT', 'test', FALSE, 'needsConsuming', FALSE,
    'reference', JSON_OBJECT('gateway', 'BOOTPAY', 'providerId', CONCAT('stray-', i)),
    'purchase', JSON_OBJECT('type', 'ORDER', 'orderId', CONCAT('order-', i),
      'price', JSON_OBJECT('amount', '10000', 'currency', 'KRW'))),
  'OPEN'
FROM counter WHERE i < @rows;

INSERT INTO task (task_key, kind, payload, subject, status, due_at)
SELECT SHA2(i, 256), 'RECHECK', '{"gateway": "BOOTPAY"}', CONCAT('pending-', i), 'OPEN', NOW(6) + INTERVAL 1 DAY
FROM counter WHERE i < @rows;

INSERT INTO product (id, cans, prices, active)
SELECT CONCAT('pack_', i), 200 + i, '{"KRW": "20000", "USD": "19.99"}', TRUE FROM counter WHERE i < 50;

-- As many as the timeline holds, all capped and all on it. Promotion 3 has paid bonuses.
INSERT INTO charge_event (id, title, kind, bonus_percent, starts_at, ends_at, per_member_limit,
  priority, active, is_capped)
SELECT i + 2, CONCAT('Promotion ', i + 2), 'PERIOD', 10, NOW(6) - INTERVAL i HOUR,
  NOW(6) + INTERVAL i + 1 HOUR, NULL, 0, TRUE, TRUE
FROM counter WHERE i < 199;

UPDATE charge_event_job SET event_id = 3 WHERE id <= @rows AND status = 'DONE';

INSERT INTO charge_event_cap (event_id, total_limit, budget_cans, used_bonuses, used_cans, is_announced)
SELECT promotion.id, 100000, 1000000, COUNT(job.id), IFNULL(SUM(job.bonus_cans), 0), FALSE
FROM charge_event AS promotion LEFT JOIN charge_event_job AS job ON job.event_id = promotion.id
WHERE is_capped GROUP BY promotion.id;
