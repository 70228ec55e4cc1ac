-- Finished tasks are most of the table, so they get their payload while the old functions serve.
UPDATE provider_task
SET payload = JSON_OBJECT('gateway', gateway, 'productId', product_id,
  'hints', IFNULL(hearsay, JSON_OBJECT('wasKnown', TRUE, 'wasPending', TRUE)))
WHERE status <> 'OPEN' AND payload IS NULL;
