ALTER TABLE batch_recollection_history
  ADD KEY by_range_end (api_key, range_to) COMMENT 'Finds the overlaps of recent days';
