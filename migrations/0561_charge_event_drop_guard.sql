ALTER TABLE charge_event
  DROP CHECK guarded_event_stays_hidden,
  DROP COLUMN is_guarded,
  DROP COLUMN guarded_member_limit;
