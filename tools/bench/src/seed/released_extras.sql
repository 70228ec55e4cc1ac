-- For release d9b5737's schema, after released.sql. Of the @members members, one in 50 closed their
-- wallet and one in 100 had their gift reversed. It also adds @failures failed records.

CREATE TEMPORARY TABLE later (PRIMARY KEY (n))
SELECT n, CONCAT('member-', n) AS member_id, 3 * n + 1 AS lot_entry_id, 3 * @members + 1 + i AS entry_id,
  i % 3 < 2 AS is_closed, @start + INTERVAL 30 * @members + i SECOND AS at
FROM (SELECT i, 100 * (i DIV 3) + i % 3 + 1 AS n FROM counter) AS numbered WHERE n < @members;

INSERT INTO ledger_entry (id, member_id, kind, reference, cans, paid_change, bonus_change, debt_change,
  paid_after, bonus_after, debt_after, created_at)
SELECT entry_id, member_id, 'FORFEIT', member_id, -10, 0, -10, 0, 0, 0, 0, at FROM later WHERE is_closed;

INSERT INTO ledger_entry (id, member_id, kind, reference, cans, paid_change, bonus_change, debt_change,
  paid_after, bonus_after, debt_after, created_at)
SELECT entry_id, member_id, 'SPEND_REVERSAL', lot_entry_id + 2, 100, 100, 0, 0, 100, 10, 0, at
FROM later WHERE NOT is_closed;

INSERT INTO wallet_lot_move (member_id, entry_id, lot_entry_id, account, cans, debt, amount, currency,
  created_at)
SELECT member_id, entry_id, lot_entry_id + is_closed, IF(is_closed, 'BONUS', 'PAID'), IF(is_closed, -10, 100),
  0, IF(is_closed, NULL, 10000), IF(is_closed, NULL, 'KRW'), at
FROM later;

UPDATE later STRAIGHT_JOIN wallet_lot AS lot
  ON lot.member_id = later.member_id AND lot.entry_id = lot_entry_id + is_closed
SET remaining = IF(is_closed, 0, 100);

UPDATE later STRAIGHT_JOIN member ON id = member_id
SET paid_cans = IF(is_closed, 0, 100), bonus_cans = IF(is_closed, 0, 10), lots_entry_id = entry_id,
  is_blocked = is_closed, closed_at = IF(is_closed, at, NULL);

DROP TEMPORARY TABLE later;

INSERT INTO batch_job (job_name) VALUES ('ShipDetailUpdateJob');

INSERT INTO batch_job_execution (id, job_name, api_key, executor, status, key_count, failed_count,
  open_failure_count, started_at, ended_at)
VALUES (1, 'ShipDetailUpdateJob', 'SHIP_DETAIL_UPDATE_API', 'NORMAL', 'COMPLETED', @failures, @failures,
  @failures, NOW(6), NOW(6));

INSERT INTO batch_failed_record (job_name, record_key, execution_id, error_message)
SELECT 'ShipDetailUpdateJob', 1000000 + i, 1,
  ELT(i % 3 + 1, 'the reply left this key out', 'HTTP 503: the source is down', 'no reply in time')
FROM counter WHERE i < @failures;

INSERT INTO batch_execution_failure (execution_id, failed_record_id, is_open)
SELECT execution_id, id, TRUE FROM batch_failed_record;
