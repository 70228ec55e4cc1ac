-- After the cutover, because queries of the earlier release use `kind` without naming its table.
ALTER TABLE wallet_lot_move
  ADD kind VARCHAR(16) NULL COMMENT 'CORRECTION or USED_CORRECTION for a change of price, which has no entry; otherwise NULL';
