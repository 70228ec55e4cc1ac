ALTER TABLE charge_event
  ADD awaits_audience TINYINT(1) NOT NULL DEFAULT 0 COMMENT 'Whether nobody qualifies until an audience is uploaded';
