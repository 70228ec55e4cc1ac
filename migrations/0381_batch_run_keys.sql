CREATE TABLE batch_run_keys (
  id BIGINT NOT NULL AUTO_INCREMENT COMMENT 'Order of writing',
  execution_id BIGINT NOT NULL COMMENT 'The run',
  outcome VARCHAR(16) NOT NULL COMMENT 'STORED, UNCHANGED, REPLACED, IGNORED, DELETED or FAILED',
  record_keys MEDIUMTEXT NOT NULL COMMENT 'A JSON list of the keys that had this outcome in one commit',
  created_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'When it was written',
  PRIMARY KEY (id),
  KEY by_execution (execution_id),
  KEY by_created_at (created_at)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'The keys behind the counts of a run, kept for 30 days';
