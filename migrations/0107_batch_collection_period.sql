CREATE TABLE batch_collection_period (
  api_key VARCHAR(64) NOT NULL COMMENT 'The source',
  range_from DATE NOT NULL COMMENT 'First day, in the configured zone',
  range_to DATE NOT NULL COMMENT 'Last day, included',
  updated_by VARCHAR(191) NOT NULL COMMENT 'Who set it',
  updated_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'When it was set',
  PRIMARY KEY (api_key)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'The days that a range run covers when its request names none';
