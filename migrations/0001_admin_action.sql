CREATE TABLE admin_action (
  id BIGINT NOT NULL AUTO_INCREMENT COMMENT 'Order of the changes',
  actor VARCHAR(191) NOT NULL COMMENT 'Who made the change',
  action VARCHAR(64) NOT NULL COMMENT 'What was done, such as job.retry',
  target VARCHAR(255) NOT NULL COMMENT 'Id of what was changed',
  detail JSON NOT NULL COMMENT 'The values involved',
  created_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'When it was done',
  PRIMARY KEY (id),
  KEY by_target (target)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'Every change made through the admin API. Append-only';
