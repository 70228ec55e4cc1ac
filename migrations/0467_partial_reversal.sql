CREATE TABLE partial_reversal (
  spend_id BIGINT NOT NULL COMMENT 'The spend, in ledger_entry',
  reversed_cans BIGINT NOT NULL COMMENT 'The cans of the spend that have come back, counting this reversal',
  kept JSON NOT NULL COMMENT 'The cans that the spend still has from each lot, in the order that it took them',
  idempotency_key VARCHAR(255) NULL COMMENT 'The caller''s key; NULL for the cans that a capture returned',
  PRIMARY KEY (spend_id, reversed_cans),
  UNIQUE KEY once (idempotency_key)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'Each reversal of a given number of a spend''s cans. Append-only';
