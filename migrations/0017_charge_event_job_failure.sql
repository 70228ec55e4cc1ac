CREATE TABLE charge_event_job_failure (
  id BIGINT NOT NULL AUTO_INCREMENT COMMENT 'Order of the failures',
  job_id BIGINT NOT NULL COMMENT 'The job',
  try_number INT NOT NULL COMMENT '0 for the immediate try, 1 to 3 for a retry',
  error VARCHAR(1000) NOT NULL COMMENT 'Why it failed',
  failed_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'When',
  PRIMARY KEY (id),
  CONSTRAINT job_failure_job FOREIGN KEY (job_id) REFERENCES charge_event_job (id)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'Every failed try to pay a bonus. Append-only';
