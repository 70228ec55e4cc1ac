CREATE TABLE batch_api_call_log (
  id BIGINT NOT NULL AUTO_INCREMENT COMMENT 'Order of the calls',
  execution_id BIGINT NOT NULL COMMENT 'The run that called',
  url TEXT NOT NULL COMMENT 'The address, without credentials',
  attempt INT NOT NULL COMMENT 'Counts from 1',
  http_status INT NULL COMMENT 'NULL when no whole reply came',
  elapsed_ms BIGINT NOT NULL COMMENT 'How long it took',
  reply_bytes BIGINT NULL COMMENT 'Size of the body',
  error_message VARCHAR(1000) NULL COMMENT 'Why it counts as failed; NULL if it succeeded',
  called_at TIMESTAMP(6) NOT NULL COMMENT 'When it was sent',
  PRIMARY KEY (id),
  KEY by_execution (execution_id),
  KEY by_called_at (called_at)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'Every attempt at a call to a source';
