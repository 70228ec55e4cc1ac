CREATE TABLE batch_execution_failure (
  execution_id BIGINT NOT NULL COMMENT 'The run',
  failed_record_id BIGINT NOT NULL COMMENT 'The row of batch_failed_record',
  is_open TINYINT(1) NOT NULL DEFAULT 1 COMMENT 'Whether that row is still FAILED, copied here to be indexed',
  PRIMARY KEY (execution_id, failed_record_id),
  KEY by_is_open (execution_id, is_open),
  KEY by_failed_record (failed_record_id)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'Which keys failed in which run, kept after they fail again elsewhere';
