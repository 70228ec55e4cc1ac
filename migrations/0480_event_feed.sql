CREATE TABLE event_feed (
  id INT NOT NULL COMMENT 'Always 1',
  last_position BIGINT NOT NULL COMMENT 'The highest position that has been used',
  pruned_position BIGINT NOT NULL COMMENT 'Events up to this position may have been deleted',
  PRIMARY KEY (id)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'One row, which is locked to give events their positions in the feed';
