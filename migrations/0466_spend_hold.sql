CREATE TABLE spend_hold (
  entry_id BIGINT NOT NULL COMMENT 'The spend, in ledger_entry',
  member_id VARCHAR(128) NOT NULL COMMENT 'The member whose wallet the cans would return to',
  status VARCHAR(16) NOT NULL COMMENT 'HELD, CAPTURED, RELEASED or EXPIRED',
  cans BIGINT NOT NULL COMMENT 'The cans that are held, or that were held when the hold ended',
  captured_cans BIGINT NULL COMMENT 'The cans that the capture kept; NULL unless CAPTURED',
  hold_until TIMESTAMP(6) NOT NULL COMMENT 'From this time it cannot be captured, and the sweeper reverses it',
  PRIMARY KEY (entry_id),
  KEY by_member (member_id, status),
  KEY by_due (status, hold_until)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'The spends that were made as holds';
