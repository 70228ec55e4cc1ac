CREATE TABLE batch_job (
  job_name VARCHAR(64) NOT NULL COMMENT 'The job, as its source definition names it',
  created_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'When the job was first used',
  PRIMARY KEY (job_name)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'One row a job, locked first by every transaction that changes its runs or failures';
