CREATE TABLE member (
  id VARCHAR(128) NOT NULL COMMENT 'The sub claim of the member token',
  account_token CHAR(36) NOT NULL COMMENT 'The UUID that the app attaches to store purchases',
  other_account_token VARCHAR(64) NULL COMMENT 'A second token that the stores may know, left by an import',
  paid_cans BIGINT NOT NULL DEFAULT 0 COMMENT 'Sum of ledger_entry.paid_change',
  bonus_cans BIGINT NOT NULL DEFAULT 0 COMMENT 'Sum of ledger_entry.bonus_change',
  debt_cans BIGINT NOT NULL DEFAULT 0 COMMENT 'Sum of ledger_entry.debt_change',
  has_charged TINYINT(1) NOT NULL DEFAULT 0 COMMENT 'Whether a real charge has ever completed',
  has_test_charged TINYINT(1) NOT NULL DEFAULT 0 COMMENT 'Whether a test charge has ever completed',
  created_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'First use',
  PRIMARY KEY (id),
  UNIQUE KEY by_account_token (account_token),
  UNIQUE KEY by_other_account_token (other_account_token),
  CONSTRAINT member_never_negative CHECK (paid_cans >= 0 AND bonus_cans >= 0 AND debt_cans >= 0)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'Members and their balances. This row is the lock on a wallet';
