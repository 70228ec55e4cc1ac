CREATE TABLE batch_execution_failure (
  execution_id BIGINT NOT NULL COMMENT 'The run',
  failed_record_id BIGINT NOT NULL COMMENT 'The row of batch_failed_record',
  PRIMARY KEY (execution_id, failed_record_id),
  KEY by_failed_record (failed_record_id)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'Which keys failed in which run, kept after they fail again elsewhere';
