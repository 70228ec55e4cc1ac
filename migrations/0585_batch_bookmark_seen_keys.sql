ALTER TABLE batch_bookmark
  DROP COLUMN census,
  ADD seen_keys LONGBLOB NOT NULL COMMENT 'Hashes of the entries seen since the previous checkpoint';
