-- One source's history in those days. The newest run is number 10000, and every fifth is a
-- recollection of its own day. One in five of the last month's failures is still open, and has used
-- up its retries. Calls and keys are kept for 30 days.

INSERT INTO batch_job (job_name) VALUES ('ShipDetailUpdateJob');
INSERT INTO batch_last_execution (api_key, last_success_date) VALUES ('SHIP_DETAIL_UPDATE_API', @end);

INSERT INTO batch_job_execution (id, job_name, api_key, executor, status, reason, requested_by,
  window_start, window_end, key_count, stored_count, created_at, queued_at, started_at, ended_at)
SELECT 10000 - i, 'ShipDetailUpdateJob', 'SHIP_DETAIL_UPDATE_API', IF(i % 5 = 4, 'MANUAL', 'NORMAL'),
  IF(i % 50 = 25, 'FAILED', 'COMPLETED'), IF(i % 5 = 4, CONCAT('Correction ', i), NULL),
  IF(i % 5 = 4, 'operator', NULL), at - INTERVAL 1 HOUR, at, 500, 500, at, at, at, at + INTERVAL 1 MINUTE
FROM (SELECT i, @end - INTERVAL i * (@span DIV @runs) MICROSECOND AS at FROM number WHERE i < @runs) AS run;

INSERT INTO batch_recollection_history (id, api_key, api_key_name, executor, range_from, range_to,
  has_overlap)
SELECT id, api_key, 'Ship details', executor, DATE(created_at), DATE(created_at), id % 25 <> 1
FROM batch_job_execution WHERE executor = 'MANUAL';

INSERT INTO batch_failed_record (job_name, record_key, status, retry_count, execution_id, cause,
  error_message, created_at, failed_at, resolved_at, resolved_by)
SELECT job_name, 1000000 + i, IF(is_open, 'FAILED', 'RESOLVED'), IF(is_open, 3, 1), id,
  IF(i % 2, 'LEFT_OUT', 'HTTP_404'), 'the reply left this key out', created_at, created_at,
  IF(is_open, NULL, ended_at), IF(is_open, NULL, CONCAT('run ', id))
FROM (SELECT i, i % 5 = 0 AND i < 30 * @failures / @days AS is_open FROM number WHERE i < @failures) AS failure
JOIN batch_job_execution ON id = 10000 - i * @runs DIV @failures ORDER BY i DESC;

INSERT INTO batch_execution_failure (execution_id, failed_record_id, is_open)
SELECT execution_id, id, status = 'FAILED' FROM batch_failed_record;

UPDATE batch_job_execution
JOIN (SELECT execution_id AS id, COUNT(*) AS failed, SUM(is_open) AS still_open
      FROM batch_execution_failure GROUP BY execution_id) AS failures USING (id)
SET key_count = key_count + failed, failed_count = failed, open_failure_count = still_open;

INSERT INTO batch_api_call_log (execution_id, url, attempt, http_status, elapsed_ms, reply_bytes, called_at)
SELECT id, CONCAT('https://ships.example/details?imoNumbers=', REPEAT('1000000,', 99), i), 1, 200, 120,
  20000, created_at
FROM batch_job_execution JOIN number ON i < 5 WHERE created_at > @end - INTERVAL 29 DAY ORDER BY id;

INSERT INTO batch_run_keys (execution_id, outcome, record_keys, created_at)
SELECT id, 'STORED', JSON_ARRAY('3000000', '3000001'), created_at
FROM batch_job_execution WHERE created_at > @end - INTERVAL 29 DAY;

INSERT INTO collected_record (job_name, record_key, changed_at, payload)
SELECT 'ShipDetailUpdateJob', 3000000 + i, @end - INTERVAL i * (@span DIV @failures) MICROSECOND,
  JSON_OBJECT('ShipName', CONCAT('SHIP ', i))
FROM number WHERE i < @failures;

DROP TEMPORARY TABLE number;
