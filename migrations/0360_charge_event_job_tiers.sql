ALTER TABLE charge_event_job
  ADD tiers JSON NULL COMMENT 'The minimum of its promotion and the lower tiers that the charge qualified for, recorded when the job is made. NULL where a refund takes only its share of the bonus';
