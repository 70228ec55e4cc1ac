ALTER TABLE charge
  ADD session_id VARCHAR(255) NULL COMMENT 'The checkout session that its provider opened; NULL where there is none';
