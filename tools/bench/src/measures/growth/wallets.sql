-- The wallets of the last @days days. Members join at a steady rate and visit once. Three very
-- active members, `active-0` to `active-2`, make @active_visits visits each.
--
-- Every visit earns a reward of 5 cans, which has expired unless the visit was in the last week.
-- Every fourth member, and an active one at every visit, buys 100 cans with a bonus of 10. One
-- top-up in 25 is refunded, and 60 cans of each other one go to a payee. The bonuses of the newest
-- 60 ordinary top-ups have failed.

SET @end = NOW(6) - INTERVAL 10 MINUTE;
SET @start = @end - INTERVAL @days DAY, @span = @days * 86400000000, cte_max_recursion_depth = @members;

-- In every table, number 0 is the newest row.
CREATE TEMPORARY TABLE number (PRIMARY KEY (i))
WITH RECURSIVE up (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM up WHERE i + 1 < @members)
SELECT i FROM up;

CREATE TEMPORARY TABLE arrival (member_id VARCHAR(128), at DATETIME(6), top_up INT,
  payee_id VARCHAR(128), is_owed BOOL);

INSERT INTO arrival
SELECT CONCAT('member-', i), @end - INTERVAL i * (@span DIV @members) MICROSECOND,
  IF(i % 4 = 0, i DIV 4, NULL), CONCAT('payee-', i * @payees DIV @members), i < 240
FROM number;

INSERT INTO arrival
SELECT CONCAT('active-', who),
  @end - INTERVAL i * (@span DIV @active_visits) MICROSECOND - INTERVAL who + 1 SECOND, i,
  CONCAT('payee-', who), FALSE
FROM number JOIN (VALUES ROW(0), ROW(1), ROW(2)) AS active (who) WHERE i < @active_visits;

-- A visit's entries have the ids after its `id`, in the order of `entry` below.
CREATE TEMPORARY TABLE visit (PRIMARY KEY (id))
SELECT 10 * ROW_NUMBER() OVER (ORDER BY at) AS id, member_id, at, payee_id,
  at < @end - INTERVAL 7 DAY AS has_expired, top_up IS NOT NULL AS has_paid,
  top_up IS NOT NULL AND NOT is_owed AS has_bonus,
  IFNULL(top_up % 25 = 24 AND NOT is_owed, FALSE) AS is_refunded, top_up
FROM arrival;

-- Half of the bonuses come from promotion 1, and half from the promotion that ran at the time.
CREATE TEMPORARY TABLE top_up (PRIMARY KEY (id))
SELECT visit.*, LEFT(MD5(id), 24) AS receipt, CONCAT('BOOTPAY:', LEFT(MD5(id), 24)) AS payment_key,
  LOWER(CONCAT(INSERT(LPAD(HEX(FLOOR(UNIX_TIMESTAMP(at) * 1000)), 12, '0'), 9, 0, '-'),
    '-7000-8000-', RIGHT(MD5(id), 12))) AS charge_id,
  IF(top_up % 2, 1, 10000 - TIMESTAMPDIFF(MICROSECOND, at, @end) DIV (@span DIV @promotions))
    AS promotion_id
FROM visit WHERE has_paid;

INSERT INTO ledger_entry (id, member_id, kind, reference, charge_id, cans, paid_change, bonus_change,
  debt_change, paid_after, bonus_after, debt_after, created_at)
SELECT visit.id + place, visit.member_id, kind, IF(is_charges, charge_id, visit.id),
  IF(is_charges, charge_id, NULL), paid + bonus, paid, bonus, 0, SUM(paid) OVER so_far,
  SUM(bonus) OVER so_far, 0, visit.at
FROM visit LEFT JOIN top_up USING (id)
JOIN (VALUES ROW(1, 'GRANT', 0, 5, FALSE), ROW(2, 'EXPIRY', 0, -5, FALSE),
             ROW(3, 'CHARGE', 100, 0, TRUE), ROW(4, 'BONUS', 0, 10, TRUE),
             ROW(5, 'SPEND', -60, 0, FALSE), ROW(6, 'REFUND', -100, -10, TRUE))
  AS entry (place, kind, paid, bonus, is_charges)
WHERE ELT(place, TRUE, visit.has_expired, visit.has_paid, visit.has_bonus,
  visit.has_paid AND NOT visit.is_refunded, visit.is_refunded) = '1'
WINDOW so_far AS (PARTITION BY visit.member_id ORDER BY visit.id, place ROWS UNBOUNDED PRECEDING)
ORDER BY 1;

INSERT INTO member (id, account_token, paid_cans, bonus_cans, has_charged, created_at, lots_entry_id)
SELECT member_id, UUID(), SUM(paid_change), SUM(bonus_change), MAX(kind = 'CHARGE'), MIN(created_at),
  MAX(id)
FROM ledger_entry GROUP BY member_id;

INSERT INTO wallet_lot (member_id, entry_id, account, origin, cans, opening, remaining, refunded,
  expired, waived, debt, is_test, expires_at, is_announced, created_at)
SELECT member_id, id + 1, 'BONUS', 'GRANT', 5, 5, 5 * (NOT has_expired), 0, 5 * has_expired, 0, 0,
  FALSE, IF(has_expired, at, at + INTERVAL 8 DAY), TRUE, at
FROM visit ORDER BY member_id, id;

INSERT INTO wallet_lot (member_id, entry_id, account, origin, charge_id, cans, opening, remaining,
  refunded, expired, waived, debt, amount, currency, is_test, created_at)
SELECT member_id, id + place, account, origin, charge_id, cans, cans, IF(is_refunded, 0, unspent),
  IF(is_refunded, cans, 0), 0, 0, 0, amount, currency, FALSE, at
FROM top_up
JOIN (VALUES ROW(3, 'PAID', 'CHARGE', 100, 40, 10000, 'KRW'), ROW(4, 'BONUS', 'BONUS', 10, 10, NULL, NULL))
  AS lot (place, account, origin, cans, unspent, amount, currency)
WHERE origin = 'CHARGE' OR has_bonus;

INSERT INTO wallet_lot_move (member_id, entry_id, lot_entry_id, account, cans, debt, amount, currency,
  created_at)
SELECT member_id, id + place, id + lot, account, cans, 0, amount, currency, at
FROM visit
JOIN (VALUES ROW(2, 1, 'BONUS', -5, NULL, NULL), ROW(5, 3, 'PAID', -60, -6000, 'KRW'),
             ROW(6, 3, 'PAID', -100, -10000, 'KRW'), ROW(6, 4, 'BONUS', -10, NULL, NULL))
  AS move (place, lot, account, cans, amount, currency)
WHERE CASE place WHEN 2 THEN has_expired WHEN 5 THEN has_paid AND NOT is_refunded ELSE is_refunded END
ORDER BY 2;

INSERT INTO gift (entry_id, payee_id, category)
SELECT id + 5, payee_id, 'tip' FROM top_up WHERE NOT is_refunded;

INSERT INTO payee_booking (kind, entry_id, spend_id, member_id, payee_id, category, lot_entry_id, account,
  charge_id, is_test, gross_cans, cans, gross_amount, amount, currency, is_repriced, created_at)
SELECT 'SPEND', id + 5, id + 5, member_id, payee_id, 'tip', id + 3, 'PAID', charge_id, FALSE, 60, 60,
  6000, 6000, 'KRW', FALSE, at
FROM top_up WHERE NOT is_refunded;

INSERT INTO spend_hold (entry_id, member_id, status, cans, captured_cans, hold_until)
SELECT id + 5, member_id, 'CAPTURED', 60, 60, at FROM top_up WHERE top_up % 5 = 0;

INSERT INTO payment (payment_key, provider_id, refunded_part, refund_revision, created_at)
SELECT payment_key, receipt, is_refunded, is_refunded, at FROM top_up;

INSERT INTO charge (id, member_id, product_id, gateway, status, cans, amount, currency, implicit,
  payment_key, bonus_cans, refunded_cans, created_at, paid_at, completed_at)
SELECT charge_id, member_id, 'cans_100', 'BOOTPAY', 'COMPLETE', 100, 10000, 'KRW', FALSE, payment_key,
  10, 100 * is_refunded, at, at, at
FROM top_up;

UPDATE member JOIN (SELECT member_id, COUNT(*) AS refunds FROM top_up WHERE is_refunded GROUP BY member_id)
  AS counted ON id = member_id
SET refunded_top_ups = refunds;

-- One top-up in five followed a checkout that was abandoned.
INSERT INTO charge (id, member_id, product_id, gateway, status, cans, amount, currency, implicit, created_at)
SELECT REPLACE(charge_id, '-7000-8000-', '-7000-9000-'), member_id, 'cans_100', 'BOOTPAY', 'REQUEST',
  100, 10000, 'KRW', FALSE, at
FROM top_up WHERE top_up % 5 = 0;

INSERT INTO charge_event_job (id, charge_id, member_id, event_id, is_test, bonus_cans, refunded_cans,
  status, retry_count, last_error, is_first_charge, created_at, done_at)
SELECT id, charge_id, member_id, promotion_id, FALSE, 10, 10 * is_refunded,
  IF(has_bonus, 'DONE', 'FAILED'), IF(has_bonus, 0, 3),
  IF(has_bonus, NULL, 'the database did not answer in time'), FALSE, at, IF(has_bonus, at, NULL)
FROM top_up;

INSERT INTO charge_event_job_failure (job_id, try_number, error, failed_at)
SELECT id, 0, 'the database did not answer in time', at FROM top_up WHERE top_up % 20 = 0 OR NOT has_bonus;

INSERT INTO payment_refund (payment_key, part, whole, created_at)
SELECT payment_key, 1, 1, at FROM top_up WHERE is_refunded;

INSERT INTO refund_request (idempotency_key, terms, charge_id, payment_key, member_id, amount, total,
  currency, cans, bonus_cans, reason, actor, cancel_id, status, created_at, finished_at)
SELECT id, SHA2(id, 256), charge_id, payment_key, member_id, 10000, 10000, 'KRW', 100, 10, 'Withdrawal',
  'operator', charge_id, 'DONE', at, at
FROM top_up WHERE is_refunded;

INSERT INTO task (task_key, kind, subject, member_id, charge_id, status, due_at, created_at)
SELECT SHA2(id, 256), 'SILENT_REFUND_CHECK', receipt, member_id, charge_id,
  IF(at < @end - INTERVAL 35 DAY, 'DONE', 'OPEN'),
  IF(at < @end - INTERVAL 35 DAY, NULL, at + INTERVAL 36 DAY), at
FROM top_up;

INSERT INTO task (task_key, kind, subject, member_id, charge_id, status, created_at)
SELECT CONCAT('REFUND:', id), 'REFUND', id, member_id, charge_id, 'DONE', created_at FROM refund_request;

INSERT INTO outbound_event (event_id, detail_type, detail, created_at, published_at)
SELECT charge_id, 'ChargeCompleted', JSON_OBJECT('chargeId', charge_id, 'memberId', member_id), at, at
FROM top_up WHERE at > @end - INTERVAL 29 DAY;

DROP TEMPORARY TABLE arrival, visit, top_up;
