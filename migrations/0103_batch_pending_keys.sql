CREATE TABLE batch_pending_keys (
  id BIGINT NOT NULL AUTO_INCREMENT COMMENT 'Order of fetching',
  execution_id BIGINT NOT NULL COMMENT 'The run',
  record_keys JSON NOT NULL COMMENT 'The keys of one batch, as an array',
  PRIMARY KEY (id),
  KEY by_execution (execution_id)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'The frozen keys that a run has yet to fetch. Removing a row is the checkpoint';
