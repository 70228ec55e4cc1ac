-- Adds @members members with @each top-ups of 100 cans, a second apart, two months ago.

SET cte_max_recursion_depth = 10000;

CREATE TEMPORARY TABLE top_up
WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < @members * @each)
SELECT n, n DIV @members + 1 AS turn, CONCAT('member-', n % @members) AS member_id,
  CONCAT('00000000-0000-7000-8000-', LPAD(n, 12, '0')) AS charge_id,
  NOW() - INTERVAL 60 DAY + INTERVAL n SECOND AS at
FROM numbers;

INSERT INTO member (id, account_token, paid_cans, has_charged, created_at)
SELECT member_id, UUID(), 100 * @each, TRUE, at FROM top_up WHERE turn = 1;

INSERT INTO payment (payment_key, provider_id, created_at)
SELECT CONCAT('BOOTPAY:', n), n, at FROM top_up;

INSERT INTO charge (id, member_id, product_id, gateway, status, cans, amount, currency, implicit,
  payment_key, created_at, paid_at, completed_at)
SELECT charge_id, member_id, 'cans_100', 'BOOTPAY', 'COMPLETE', 100, 10000, 'KRW', FALSE,
  CONCAT('BOOTPAY:', n), at, at, at
FROM top_up;

INSERT INTO ledger_entry (member_id, kind, reference, charge_id, cans, paid_change, bonus_change,
  debt_change, paid_after, bonus_after, debt_after, created_at)
SELECT member_id, 'CHARGE', charge_id, charge_id, 100, 100, 0, 0, 100 * turn, 0, 0, at
FROM top_up ORDER BY n;

INSERT INTO wallet_lot (member_id, entry_id, account, origin, charge_id, cans, opening, remaining,
  refunded, expired, waived, debt, amount, currency, is_test, created_at)
SELECT entry.member_id, id, 'PAID', 'CHARGE', entry.charge_id, 100, 100, 100, 0, 0, 0, 0, 10000, 'KRW',
  FALSE, at
FROM ledger_entry AS entry JOIN top_up ON entry.charge_id = top_up.charge_id COLLATE utf8mb4_0900_bin;

UPDATE member SET lots_entry_id = (SELECT IFNULL(MAX(id), 0) FROM ledger_entry WHERE member_id = member.id);
