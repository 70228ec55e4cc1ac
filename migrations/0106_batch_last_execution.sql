CREATE TABLE batch_last_execution (
  api_key VARCHAR(64) NOT NULL COMMENT 'The source',
  last_success_date TIMESTAMP(6) NOT NULL COMMENT 'Every change before this is stored or recorded as failed',
  revision BIGINT NOT NULL DEFAULT 0 COMMENT 'How often an operator has set it',
  PRIMARY KEY (api_key)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'How far normal runs have collected each source';
