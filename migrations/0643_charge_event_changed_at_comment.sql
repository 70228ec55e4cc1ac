ALTER TABLE charge_event
  MODIFY changed_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6) COMMENT 'No edit is later than this. charge_event_version has the terms from before each';
