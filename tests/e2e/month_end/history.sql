-- Adds the days from @oldest to @newest days ago, for the members numbered from @first to @last.
-- Each day, each member buys 100 cans, gets a bonus of 10 from promotion 1, and gives all 110 to a
-- payee. An operator also changes something.

CREATE TEMPORARY TABLE top_up
WITH RECURSIVE counter (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counter WHERE n < 999)
SELECT CONCAT('member-', members.n) AS member_id, UUID() AS charge_id,
  (1000 - days.n) * 10000 + members.n * 10 AS entry_id, NOW(6) - INTERVAL days.n DAY AS at
FROM counter AS members JOIN counter AS days
WHERE members.n BETWEEN @first AND @last AND days.n BETWEEN @newest AND @oldest;

INSERT IGNORE INTO member (id, account_token, has_charged, created_at)
SELECT member_id, UUID(), TRUE, '2020-01-01' FROM top_up;

INSERT INTO payment (payment_key, provider_id) SELECT CONCAT('BOOTPAY:', entry_id), entry_id FROM top_up;

INSERT INTO charge (id, member_id, product_id, gateway, status, cans, amount, currency, implicit,
  payment_key, bonus_cans, created_at, paid_at, completed_at)
SELECT charge_id, member_id, 'cans_100', 'BOOTPAY', 'COMPLETE', 100, 10000, 'KRW', FALSE,
  CONCAT('BOOTPAY:', entry_id), 10, at, at, at
FROM top_up;

INSERT INTO charge_event_job (charge_id, member_id, event_id, is_test, bonus_cans, status, created_at, done_at)
SELECT charge_id, member_id, 1, FALSE, 10, 'DONE', at, at FROM top_up;

INSERT INTO ledger_entry (id, member_id, kind, reference, charge_id, cans, paid_change, bonus_change,
  debt_change, paid_after, bonus_after, debt_after, created_at)
SELECT entry_id + step, member_id, kind, charge_id, IF(kind = 'SPEND', NULL, charge_id), paid + bonus,
  paid, bonus, 0, paid_after, bonus_after, 0, at
FROM top_up JOIN (
  VALUES ROW(0, 'CHARGE', 100, 0, 100, 0), ROW(1, 'BONUS', 0, 10, 100, 10), ROW(2, 'SPEND', -100, -10, 0, 0)
) AS entry (step, kind, paid, bonus, paid_after, bonus_after);

CREATE TEMPORARY TABLE lot
SELECT member_id, charge_id, entry_id + step AS entry_id, entry_id + 2 AS spend_id, account, origin, cans,
  IF(step = 0, 10000, NULL) AS amount, IF(step = 0, 'KRW', NULL) AS currency, at
FROM top_up JOIN (VALUES ROW(0, 'PAID', 'CHARGE', 100), ROW(1, 'BONUS', 'BONUS', 10)) AS kinds (step, account, origin, cans);

INSERT INTO wallet_lot (member_id, entry_id, account, origin, charge_id, cans, opening, remaining,
  refunded, expired, waived, debt, amount, currency, is_test)
SELECT member_id, entry_id, account, origin, charge_id, cans, cans, 0, 0, 0, 0, 0, amount, currency, FALSE FROM lot;

INSERT INTO wallet_lot_move (member_id, entry_id, lot_entry_id, account, cans, debt, amount, currency, created_at)
SELECT member_id, spend_id, entry_id, account, -cans, 0, -amount, currency, at FROM lot;

INSERT INTO payee_booking (kind, entry_id, spend_id, member_id, payee_id, lot_entry_id, account, charge_id,
  is_test, gross_cans, cans, gross_amount, amount, currency, is_repriced, created_at)
SELECT 'SPEND', spend_id, spend_id, member_id, CONCAT('friend-of-', member_id), entry_id, account, charge_id,
  FALSE, cans, cans, amount, amount, currency, FALSE, at
FROM lot;

INSERT INTO admin_action (id, actor, action, target, detail, created_at)
SELECT entry_id, 'operator', 'product.put', 'cans_100', '{}', at FROM top_up;

DROP TEMPORARY TABLE top_up, lot;
DELETE FROM report_day;
