-- Runs after buyers.sql, and adds the rest of the buyers' day. Each makes ten spends of 7 paid cans,
-- two of which are gifts to one of 1,000 payees. One bonus in five has expired, and another one in
-- five needs its notice of expiry. No event is published yet, and every refund check is due.

INSERT INTO ledger_entry (id, member_id, kind, reference, cans, paid_change, bonus_change, debt_change,
  paid_after, bonus_after, debt_after, reason, actor, terms, created_at)
SELECT entry_id + 2 + i, member_id, 'SPEND', CONCAT('order-', LPAD(entry_id + 2 + i, 30, '0')), -7, -7, 0,
  0, 93 - 7 * i, 10 * is_paid, 0, 'Sticker pack', 'the-shop-server', '7 paid',
  at + INTERVAL 1 + i MICROSECOND
FROM top_up STRAIGHT_JOIN counter ON i < 10 ORDER BY 1;

INSERT INTO wallet_lot_move (member_id, entry_id, lot_entry_id, account, cans, debt, amount, currency,
  created_at)
SELECT member_id, id, id - (id - 1) % 12, 'PAID', -7, 0, -700, 'KRW', created_at
FROM ledger_entry FORCE INDEX (PRIMARY) WHERE kind = 'SPEND';

INSERT INTO gift (entry_id, payee_id)
SELECT entry_id + 2 + i, CONCAT('payee-', n % 1000) FROM top_up STRAIGHT_JOIN counter ON i < 2 ORDER BY 1;

INSERT INTO payee_booking (kind, entry_id, spend_id, member_id, payee_id, lot_entry_id, account, charge_id,
  is_test, gross_cans, cans, gross_amount, amount, currency, is_repriced, created_at)
SELECT 'SPEND', entry_id + 2 + i, entry_id + 2 + i, member_id, CONCAT('payee-', n % 1000), entry_id, 'PAID',
  charge_id, FALSE, 7, 7, 700, 700, 'KRW', FALSE, at + INTERVAL 1 + i MICROSECOND
FROM top_up STRAIGHT_JOIN counter ON i < 2 ORDER BY 2;

UPDATE top_up STRAIGHT_JOIN member ON member.id = member_id
SET paid_cans = 30, lots_entry_id = entry_id + 11;

UPDATE wallet_lot SET remaining = 30 WHERE account = 'PAID';

UPDATE top_up STRAIGHT_JOIN wallet_lot AS lot ON lot.member_id = top_up.member_id AND account = 'BONUS'
SET is_announced = n % 5 = 1, expires_at = NOW(6) + INTERVAL IF(n % 5 = 1, -1, 72 * 60) MINUTE
WHERE n % 5 IN (1, 2);

-- Events and tasks are numbered from 1,000,001, which leaves the lower ids for older_day.sql.
ALTER TABLE outbound_event AUTO_INCREMENT = 1000001;
ALTER TABLE task AUTO_INCREMENT = 1000001;

INSERT INTO outbound_event (event_id, detail_type, detail, created_at)
SELECT UUID(), detail_type,
  IF(place = 0,
    JSON_OBJECT('chargeId', charge_id, 'memberId', member_id, 'productId', 'cans_100', 'gateway', 'BOOTPAY',
      'cans', 100, 'amount', '10000', 'currency', 'KRW', 'bonusCans', 10, 'test', FALSE),
    JSON_OBJECT('jobId', n + 1, 'chargeId', charge_id, 'memberId', member_id, 'chargeEventId', 1,
      'bonusCans', 10)),
  at
FROM top_up JOIN (VALUES ROW(0, 'ChargeCompleted'), ROW(1, 'BonusPaid')) AS event (place, detail_type)
WHERE place = 0 OR is_paid ORDER BY n, place;

INSERT INTO task (task_key, kind, subject, member_id, charge_id, payload, status, created_at, due_at)
SELECT SHA2(receipt, 256), 'SILENT_REFUND_CHECK', receipt, member_id, charge_id,
  JSON_OBJECT('gateway', 'BOOTPAY', 'productId', NULL, 'hints', JSON_OBJECT('wasKnown', TRUE)), 'OPEN',
  at, LEAST(at + INTERVAL 1 DAY, NOW(6))
FROM top_up;

SET @seeded_at = NOW(6);

DROP TEMPORARY TABLE top_up;
