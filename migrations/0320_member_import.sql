-- It has no foreign key, because filling the table would then lock every imported member.
CREATE TABLE member_import (
  member_id VARCHAR(128) NOT NULL COMMENT 'The imported member',
  as_of TIMESTAMP(6) NOT NULL COMMENT 'The imported balance includes store purchases made before this time',
  has_charged TINYINT(1) NOT NULL COMMENT 'Whether the member had paid in the earlier system',
  PRIMARY KEY (member_id),
  KEY by_as_of (as_of)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'What an import said about each member, besides their balance. Append-only';
