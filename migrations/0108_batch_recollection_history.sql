CREATE TABLE batch_recollection_history (
  id BIGINT NOT NULL COMMENT 'The id of its run',
  api_key VARCHAR(64) NOT NULL COMMENT 'The source',
  api_key_name VARCHAR(100) NOT NULL COMMENT 'The display name of the source at the time',
  executor VARCHAR(16) NOT NULL COMMENT 'AUTO_RETRY, MANUAL_RETRY or MANUAL',
  range_from DATE NULL COMMENT 'First day of a range run; NULL for a retry',
  range_to DATE NULL COMMENT 'Last day of a range run, included; NULL for a retry',
  has_overlap TINYINT(1) NOT NULL DEFAULT 0 COMMENT 'Whether an earlier range run shares a day with it',
  PRIMARY KEY (id),
  KEY by_range (api_key, range_from)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'What each recollection was asked to do. Its outcome is in batch_job_execution';
