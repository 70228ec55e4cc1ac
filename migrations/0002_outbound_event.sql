CREATE TABLE outbound_event (
  id BIGINT NOT NULL AUTO_INCREMENT COMMENT 'Order of publishing',
  event_id CHAR(36) NOT NULL COMMENT 'The eventId by which receivers drop repeats',
  detail_type VARCHAR(64) NOT NULL COMMENT 'The detail-type on EventBridge',
  detail JSON NOT NULL COMMENT 'The fields particular to the type',
  created_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'When it happened',
  published_at TIMESTAMP(6) NULL COMMENT 'When the bus took it; NULL until then',
  PRIMARY KEY (id),
  KEY by_published_at (published_at)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'Events written with their transaction and published afterwards';
