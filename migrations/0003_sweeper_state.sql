CREATE TABLE sweeper_state (
  name VARCHAR(64) NOT NULL COMMENT 'Whose state this is',
  value JSON NOT NULL COMMENT 'A position to go on from, or the latest result',
  updated_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'When it was last written',
  PRIMARY KEY (name)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'What the sweeper remembers between invocations';
