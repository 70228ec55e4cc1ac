ALTER TABLE wallet_lot
  ADD forfeited BIGINT NOT NULL DEFAULT 0 COMMENT 'Cans that were forfeited when the wallet was closed. A refund counts them as it does expired ones',
  ADD displaced BIGINT NOT NULL DEFAULT 0 COMMENT 'Spent cans that refunds took back, and that no longer pay for their spends',
  ADD list_amount DECIMAL(18, 3) NULL COMMENT 'The list price that it was credited at, once the amount is the store''s real one',
  ADD list_currency CHAR(3) NULL COMMENT 'ISO 4217';
