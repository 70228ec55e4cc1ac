-- Books earlier gifts and their reversals while the old functions serve. Ids do not commit in order,
-- so the last five minutes are left to the same statement after the cutover.
INSERT INTO payee_booking (kind, entry_id, spend_id, member_id, payee_id, category, lot_entry_id, account,
  charge_id, is_test, gross_cans, cans, gross_amount, amount, currency, is_repriced, created_at)
WITH booked AS (SELECT IFNULL((SELECT entry_id FROM payee_booking ORDER BY id DESC LIMIT 1), 0) AS id)
SELECT entry.kind, entry.id, gift.entry_id, entry.member_id, payee_id, category, lot_entry_id, move.account,
  lot.charge_id, lot.is_test, sign * move.cans, sign * move.cans, sign * move.amount, sign * move.amount,
  move.currency, FALSE, entry.created_at
FROM (
  SELECT entry_id AS id, entry_id AS spend_id, -1 AS sign FROM gift WHERE entry_id > (SELECT id FROM booked)
  UNION ALL
  SELECT id, CAST(reference AS SIGNED), 1 FROM ledger_entry FORCE INDEX (once)
  WHERE kind = 'SPEND_REVERSAL' AND id > (SELECT id FROM booked)
) AS cause
STRAIGHT_JOIN gift ON gift.entry_id = cause.spend_id
STRAIGHT_JOIN ledger_entry AS entry ON entry.id = cause.id
STRAIGHT_JOIN wallet_lot_move AS move FORCE INDEX (by_entry) ON move.entry_id = gift.entry_id
STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (PRIMARY)
  ON lot.member_id = move.member_id AND lot.entry_id = lot_entry_id AND lot.account = move.account
WHERE payee_id IS NOT NULL AND entry.id <= (
  SELECT id FROM ledger_entry WHERE created_at < NOW(6) - INTERVAL 5 MINUTE ORDER BY created_at DESC LIMIT 1)
ORDER BY entry.id, move.id;
