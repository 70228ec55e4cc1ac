CREATE TABLE charge_event_version (
  id BIGINT NOT NULL AUTO_INCREMENT COMMENT 'Order of the edits',
  event_id BIGINT NOT NULL COMMENT 'The promotion',
  terms JSON NOT NULL COMMENT 'The whole promotion as it was before the edit',
  replaced_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'When the edit was made',
  PRIMARY KEY (id),
  KEY by_event (event_id, replaced_at)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'The earlier versions of each promotion. The current one is in charge_event. Append-only';
