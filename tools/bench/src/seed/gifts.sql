-- Adds @count top-ups, numbered from @first back in time from @end, @step microseconds apart. Each
-- is spent whole on one of 1,000 payees, by one of @members members.

CREATE TEMPORARY TABLE top_up (PRIMARY KEY (entry_id))
SELECT 2 * (1000000 - n) AS entry_id, CONCAT('member-', n % @members) AS member_id,
  LOWER(CONCAT(LPAD(HEX(1000000 - n), 8, '0'), '-0000-7000-8000-', RIGHT(MD5(n), 12))) AS charge_id,
  LEFT(MD5(n), 24) AS receipt, CONCAT('payee-', n % 1000) AS payee_id,
  CAST(@end AS DATETIME(6)) - INTERVAL (n + 1) * @step MICROSECOND AS at
FROM (SELECT @first + i AS n FROM counter WHERE i < @count) AS numbered;

INSERT IGNORE INTO member (id, account_token, has_charged, created_at)
SELECT CONCAT('member-', i), UUID(), TRUE, '2020-01-01' FROM counter WHERE i < @members;

INSERT INTO payment (payment_key, provider_id, created_at)
SELECT CONCAT('BOOTPAY:', receipt), receipt, at FROM top_up;

INSERT INTO charge (id, member_id, product_id, gateway, status, cans, amount, currency, implicit,
  payment_key, created_at, paid_at, completed_at)
SELECT charge_id, member_id, 'cans_100', 'BOOTPAY', 'COMPLETE', 100, 10000, 'KRW', FALSE,
  CONCAT('BOOTPAY:', receipt), at, at, at
FROM top_up;

INSERT INTO ledger_entry (id, member_id, kind, reference, charge_id, cans, paid_change, bonus_change,
  debt_change, paid_after, bonus_after, debt_after, created_at)
SELECT entry_id + place, member_id, kind, charge_id, IF(place = 0, charge_id, NULL), cans, cans, 0, 0,
  GREATEST(cans, 0), 0, 0, at
FROM top_up JOIN (VALUES ROW(0, 'CHARGE', 100), ROW(1, 'SPEND', -100)) AS entry (place, kind, cans)
ORDER BY 1;

INSERT INTO wallet_lot (member_id, entry_id, account, origin, charge_id, cans, opening, remaining,
  refunded, expired, waived, debt, amount, currency, is_test, created_at)
SELECT member_id, entry_id, 'PAID', 'CHARGE', charge_id, 100, 100, 0, 0, 0, 0, 0, 10000, 'KRW', FALSE, at
FROM top_up;

INSERT INTO wallet_lot_move (member_id, entry_id, lot_entry_id, account, cans, debt, amount, currency,
  created_at)
SELECT member_id, entry_id + 1, entry_id, 'PAID', -100, 0, -10000, 'KRW', at FROM top_up;

INSERT INTO gift (entry_id, payee_id) SELECT entry_id + 1, payee_id FROM top_up;

INSERT INTO payee_booking (kind, entry_id, spend_id, member_id, payee_id, lot_entry_id, account, charge_id,
  is_test, gross_cans, cans, gross_amount, amount, currency, is_repriced, created_at)
SELECT 'SPEND', entry_id + 1, entry_id + 1, member_id, payee_id, entry_id, 'PAID', charge_id, FALSE, 100, 100,
  10000, 10000, 'KRW', FALSE, at
FROM top_up;

DROP TEMPORARY TABLE top_up;
