CREATE TABLE member_import (
  member_id VARCHAR(128) NOT NULL COMMENT 'The imported member',
  as_of TIMESTAMP(6) NOT NULL COMMENT 'The imported balance includes store purchases made before this time',
  PRIMARY KEY (member_id),
  KEY by_as_of (as_of),
  CONSTRAINT member_import_member FOREIGN KEY (member_id) REFERENCES member (id)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'When each imported balance was read from the earlier system. Append-only';
