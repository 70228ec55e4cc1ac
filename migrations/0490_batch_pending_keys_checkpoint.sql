ALTER TABLE batch_pending_keys
  ADD checkpoint LONGBLOB NULL COMMENT 'The pages read so far of a child list that a quota or a deadline interrupted';
