UPDATE wallet_lot AS lot JOIN (
  SELECT move.member_id, lot_entry_id, account, -SUM(move.cans) AS cans
  FROM ledger_entry AS entry FORCE INDEX (once)
  STRAIGHT_JOIN wallet_lot_move AS move FORCE INDEX (by_entry) ON move.entry_id = entry.id
  WHERE entry.kind = 'FORFEIT' GROUP BY move.member_id, lot_entry_id, account
) AS taken ON lot.member_id = taken.member_id AND lot.entry_id = lot_entry_id AND lot.account = taken.account
SET forfeited = taken.cans;
