ALTER TABLE charge_event_audience
  MODIFY status VARCHAR(16) NOT NULL COMMENT 'OPEN while pieces arrive, then COMMITTED or ABANDONED. PRUNING and PRUNED long after it was replaced',
  ADD replaced_at TIMESTAMP(6) NULL COMMENT 'When a promotion last stopped using it; NULL if none has',
  ADD pruned_through VARCHAR(128) NOT NULL DEFAULT '' COMMENT 'While PRUNING, the last member that pruning has looked at',
  ADD KEY by_status (status, replaced_at);
