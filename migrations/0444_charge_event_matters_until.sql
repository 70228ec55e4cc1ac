ALTER TABLE charge_event
  ADD matters_until TIMESTAMP(6) AS (GREATEST(ends_at, changed_at)) STORED NULL COMMENT 'No version of the promotion applies to a payment made after this time. NULL if it has no end',
  ADD KEY by_matters_until (active, matters_until) COMMENT 'Lets a top-up skip the promotions that have ended';
