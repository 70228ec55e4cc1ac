CREATE TABLE grant_batch_member (
  batch_id BIGINT NOT NULL COMMENT 'The grant_batch',
  member_id VARCHAR(128) NOT NULL COMMENT 'An id from the file, or the member into whom it was merged before it was paid',
  status VARCHAR(16) NOT NULL COMMENT 'PENDING, GRANTED, UNKNOWN, CLOSED, DUPLICATE, CANCELLED or REVERSED',
  PRIMARY KEY (batch_id, member_id),
  KEY by_status (batch_id, status, member_id)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'The members of a grant batch, and what happened to each';
