CREATE TABLE batch_record_change (
  id BIGINT NOT NULL AUTO_INCREMENT COMMENT 'Order of writing',
  execution_id BIGINT NOT NULL COMMENT 'The run that made the change',
  record_key VARCHAR(191) NOT NULL COMMENT 'The key within the job',
  changed_at TIMESTAMP(6) NOT NULL COMMENT 'When the record changed',
  deleted_at TIMESTAMP(6) NULL COMMENT 'Set if the change marked the record as deleted',
  payload MEDIUMTEXT NOT NULL COMMENT 'The JSON after the change',
  PRIMARY KEY (id),
  KEY by_execution (execution_id)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'Changes to records that have yet to be exported. A row is deleted once it is in a file';
