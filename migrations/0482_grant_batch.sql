CREATE TABLE grant_batch (
  id BIGINT NOT NULL AUTO_INCREMENT COMMENT 'Order of creation',
  idempotency_key VARCHAR(255) NOT NULL COMMENT 'What makes the batch happen once',
  members_digest CHAR(64) NOT NULL COMMENT 'SHA-256 of the sorted member ids, which tells a repeat from a conflict',
  cans BIGINT NOT NULL COMMENT 'Bonus cans for each member',
  reason VARCHAR(500) NOT NULL COMMENT 'Shown in each member''s ledger',
  expires_at TIMESTAMP(6) NULL COMMENT 'When the cans expire; NULL for never',
  status VARCHAR(16) NOT NULL COMMENT 'PAYING, PAID, REVERSING or REVERSED',
  counts JSON NOT NULL COMMENT 'How many rows of grant_batch_member have each status',
  created_by VARCHAR(191) NOT NULL COMMENT 'The operator who made it',
  reversed_by VARCHAR(191) NULL COMMENT 'The operator who took it back',
  reversal_reason VARCHAR(500) NULL COMMENT 'Why it was taken back',
  created_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'When it was made',
  PRIMARY KEY (id),
  UNIQUE KEY once (idempotency_key)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'The same grant for each member of a list. This row is the lock on its members'' rows';
