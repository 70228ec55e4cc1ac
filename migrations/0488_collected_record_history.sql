CREATE TABLE collected_record_history (
  job_name VARCHAR(64) NOT NULL COMMENT 'The job',
  record_key VARCHAR(191) NOT NULL COMMENT 'The key within the job',
  changed_at TIMESTAMP(6) NOT NULL COMMENT 'When this version was stored',
  replaced_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'When the next version took its place',
  deleted_at TIMESTAMP(6) NULL COMMENT 'Set if the record was marked as deleted during this time',
  payload MEDIUMTEXT NOT NULL COMMENT 'The JSON as the source sent it',
  PRIMARY KEY (job_name, record_key, changed_at)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'The earlier versions of records, for sources with history = true';
