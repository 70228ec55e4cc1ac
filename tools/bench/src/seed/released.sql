-- For release d9b5737's schema. Adds up to @members members, numbered from @first. Each bought 100
-- cans with a bonus of 10 and gave the 100 to a payee, and the payment was rechecked once.

INSERT IGNORE INTO product (id, cans, prices, active) VALUES ('cans_100', 100, '{"KRW": "10000"}', TRUE);

INSERT IGNORE INTO charge_event (id, title, kind, bonus_percent, starts_at, priority, active)
VALUES (1, 'Ten more', 'PERIOD', 10, '2020-01-01', 0, TRUE);

CREATE TEMPORARY TABLE top_up (PRIMARY KEY (n))
SELECT n, 3 * n + 1 AS entry_id, CONCAT('member-', n) AS member_id, LPAD(n, 24, '0') AS receipt,
  LOWER(CONCAT(LPAD(HEX(n), 8, '0'), '-0000-7000-8000-', RIGHT(MD5(n), 12))) AS charge_id,
  @start + INTERVAL 30 * n SECOND AS at
FROM (SELECT @first + i AS n FROM counter WHERE i < @members) AS numbered;

INSERT INTO member (id, account_token, bonus_cans, has_charged, lots_entry_id, created_at)
SELECT member_id, charge_id, 10, TRUE, entry_id + 2, at FROM top_up;

INSERT INTO payment (payment_key, provider_id, created_at)
SELECT CONCAT('BOOTPAY:', receipt), receipt, at FROM top_up;

INSERT INTO charge (id, member_id, product_id, gateway, status, cans, amount, currency, implicit,
  payment_key, bonus_cans, created_at, paid_at, completed_at)
SELECT charge_id, member_id, 'cans_100', 'BOOTPAY', 'COMPLETE', 100, 10000, 'KRW', FALSE,
  CONCAT('BOOTPAY:', receipt), 10, at, at, at
FROM top_up;

INSERT INTO charge_event_job (charge_id, member_id, event_id, is_test, bonus_cans, status, retry_count,
  claimed_try, created_at, done_at)
SELECT charge_id, member_id, 1, FALSE, 10, 'DONE', 0, 0, at, at FROM top_up;

INSERT INTO provider_task (task_key, kind, gateway, provider_id, member_id, charge_id, status, created_at)
SELECT SHA2(n, 256), 'RECHECK', 'BOOTPAY', receipt, member_id, charge_id, 'DONE', at FROM top_up;

INSERT INTO ledger_entry (id, member_id, kind, reference, charge_id, cans, paid_change, bonus_change,
  debt_change, paid_after, bonus_after, debt_after, created_at)
SELECT entry_id + place, member_id, kind, charge_id, IF(kind = 'SPEND', NULL, charge_id), paid + bonus,
  paid, bonus, 0, IF(kind = 'SPEND', 0, 100), IF(kind = 'CHARGE', 0, 10), 0, at
FROM top_up JOIN (VALUES ROW(0, 'CHARGE', 100, 0), ROW(1, 'BONUS', 0, 10), ROW(2, 'SPEND', -100, 0))
  AS entry (place, kind, paid, bonus)
ORDER BY 1;

INSERT INTO wallet_lot (member_id, entry_id, account, origin, charge_id, cans, opening, remaining,
  refunded, expired, waived, debt, amount, currency, is_test, created_at)
SELECT member_id, entry_id + place, account, origin, charge_id, cans, cans, remaining, 0, 0, 0, 0,
  amount, currency, FALSE, at
FROM top_up
JOIN (VALUES ROW(0, 'PAID', 'CHARGE', 100, 0, 10000, 'KRW'), ROW(1, 'BONUS', 'BONUS', 10, 10, NULL, NULL))
  AS lot (place, account, origin, cans, remaining, amount, currency);

INSERT INTO wallet_lot_move (member_id, entry_id, lot_entry_id, account, cans, debt, amount, currency,
  created_at)
SELECT member_id, entry_id + 2, entry_id, 'PAID', -100, 0, -10000, 'KRW', at FROM top_up;

INSERT INTO gift (entry_id, payee_id) SELECT entry_id + 2, CONCAT('payee-', n % 1000) FROM top_up;

DROP TEMPORARY TABLE top_up;
