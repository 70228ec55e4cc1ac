-- Adds @count members, numbered from @first, who each bought 100 cans. Buyer N did so N × @step
-- microseconds after @start. With @has_bonus each earned a bonus of 10, which one buyer in
-- @owed_every is still owed. Each buyer has 12 ledger ids, which leaves room for ten spends.
-- The caller drops `top_up`.

SET @entries = (SELECT IFNULL(MAX(id), 0) FROM ledger_entry);

CREATE TEMPORARY TABLE top_up (PRIMARY KEY (n))
SELECT n, @entries + 12 * i + 1 AS entry_id,
  CONCAT(LPAD(n * 7919 % 1000003, 8, '0'), '-0000-4000-8000-', LPAD(n, 12, '0')) AS member_id,
  LOWER(CONCAT(LPAD(HEX(n), 8, '0'), '-0002-7000-8000-', RIGHT(MD5(n), 12))) AS charge_id,
  LEFT(MD5(CONCAT('buyer', n)), 24) AS receipt,
  @has_bonus AND IFNULL(n % @owed_every, 1) > 0 AS is_paid,
  CAST(@start AS DATETIME(6)) + INTERVAL n * @step MICROSECOND AS at
FROM (SELECT i, @first + i AS n FROM counter WHERE i < @count) AS numbered;

INSERT INTO member (id, account_token, paid_cans, bonus_cans, has_charged, lots_entry_id, created_at)
SELECT member_id, UUID(), 100, 10 * is_paid, TRUE, entry_id + is_paid, at FROM top_up;

INSERT INTO payment (payment_key, provider_id, created_at)
SELECT CONCAT('BOOTPAY:', receipt), receipt, at FROM top_up;

INSERT INTO charge (id, member_id, product_id, gateway, status, cans, amount, currency, implicit,
  payment_key, bonus_cans, created_at, paid_at, completed_at)
SELECT charge_id, member_id, 'cans_100', 'BOOTPAY', 'COMPLETE', 100, 10000, 'KRW', FALSE,
  CONCAT('BOOTPAY:', receipt), 10 * @has_bonus, at, at, at
FROM top_up;

INSERT INTO charge_event_job (charge_id, member_id, event_id, is_test, bonus_cans, status,
  retry_count, claimed_try, next_retry_at, last_error, created_at, done_at)
SELECT charge_id, member_id, 1, FALSE, 10, IF(is_paid, 'DONE', 'PENDING'), 0, 0, IF(is_paid, NULL, at),
  IF(is_paid, NULL, 'the database did not answer in time'), at, IF(is_paid, at, NULL)
FROM top_up WHERE @has_bonus;

INSERT INTO ledger_entry (id, member_id, kind, reference, charge_id, cans, paid_change, bonus_change,
  debt_change, paid_after, bonus_after, debt_after, created_at)
SELECT entry_id + place, member_id, kind, charge_id, charge_id, paid + bonus, paid, bonus, 0, 100,
  bonus, 0, at
FROM top_up
JOIN (VALUES ROW(0, 'CHARGE', 100, 0), ROW(1, 'BONUS', 0, 10)) AS entry (place, kind, paid, bonus)
WHERE kind = 'CHARGE' OR is_paid ORDER BY 1;

INSERT INTO wallet_lot (member_id, entry_id, account, origin, charge_id, cans, opening, remaining,
  refunded, expired, waived, debt, amount, currency, is_test, created_at)
SELECT member_id, id, IF(kind = 'CHARGE', 'PAID', 'BONUS'), kind, charge_id, cans, cans, cans,
  0, 0, 0, 0, IF(kind = 'CHARGE', 10000, NULL), IF(kind = 'CHARGE', 'KRW', NULL), FALSE, created_at
FROM ledger_entry WHERE id > @entries;
