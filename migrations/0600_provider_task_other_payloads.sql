-- The first release stored no hints about a payment. It retried every id for 30 days and evicted
-- none, which is how a payment that is known to be pending is treated.
UPDATE provider_task
SET payload = JSON_OBJECT('gateway', gateway, 'productId', product_id,
  'hints', IFNULL(hearsay, JSON_OBJECT('wasKnown', TRUE, 'wasPending', TRUE)))
WHERE status = 'OPEN' OR payload IS NULL;
