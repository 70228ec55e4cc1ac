CREATE TABLE collected_record (
  job_name VARCHAR(64) NOT NULL COMMENT 'The job',
  record_key VARCHAR(191) NOT NULL COMMENT 'The key within the job',
  version BIGINT NULL COMMENT 'Orders the versions: a number, or microseconds since 1970',
  changed_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'When the stored content last changed',
  payload MEDIUMTEXT NOT NULL COMMENT 'The JSON as the source sent it. Text, because a JSON column rounds decimals',
  PRIMARY KEY (job_name, record_key),
  KEY by_changed_at (job_name, changed_at, record_key)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'The newest version of every collected record';
