-- What operators did in those days. Promotion 1 has run throughout. The others ran one after
-- another, and each was edited twice. The newest is number 10000.

UPDATE charge_event SET starts_at = @start, created_at = @start, changed_at = @start WHERE id = 1;

INSERT INTO charge_event (id, title, kind, bonus_percent, starts_at, ends_at, priority, active,
  audience_id, created_at, changed_at)
SELECT 10000 - i, CONCAT('Promotion ', 10000 - i), 'PERIOD', 10, starts_at,
  starts_at + INTERVAL @span DIV @promotions MICROSECOND, 1, TRUE, IF(i % 10 = 9, 10000 - i, NULL),
  starts_at, starts_at
FROM (SELECT i, @end - INTERVAL (i + 1) * (@span DIV @promotions) MICROSECOND AS starts_at
      FROM number WHERE i < @promotions) AS promotion;

INSERT INTO charge_event_version (event_id, terms, replaced_at)
SELECT id, JSON_OBJECT('id', id, 'title', title, 'kind', kind, 'bonusPercent', percent, 'priority', 1,
  'startsAt', DATE_FORMAT(starts_at, '%Y-%m-%dT%TZ'), 'endsAt', DATE_FORMAT(ends_at, '%Y-%m-%dT%TZ'),
  'active', TRUE), starts_at
FROM charge_event JOIN (VALUES ROW('5'), ROW('8')) AS edit (percent) WHERE id > 1;

INSERT INTO charge_event_audience (id, event_id, members, status, created_at)
SELECT id, id, 100, 'COMMITTED', created_at FROM charge_event WHERE audience_id IS NOT NULL;

INSERT INTO charge_event_audience_member (audience_id, member_id)
SELECT id, CONCAT('member-', i) FROM charge_event_audience JOIN number ON i < 100;

INSERT INTO admin_action (actor, action, target, member_id, detail, created_at)
SELECT CONCAT('operator-', i % 7), ELT(1 + i % 3, 'job.retry', 'wallet.limit', 'payment.dismiss'), i,
  IF(i % 10 = 0, 'active-0', CONCAT('member-', i)), JSON_OBJECT(),
  @end - INTERVAL i * (@span DIV @members) * 5 MICROSECOND
FROM number WHERE i < @members DIV 5 ORDER BY i DESC;

-- The newest 60 are still open.
INSERT INTO unapplied_payment (payment_key, notice, gateway, cause, detail, evidence, status, created_at)
SELECT CONCAT('BOOTPAY:stray-', i), '', 'BOOTPAY', 'UNKNOWN_ORDER', 'no charge has this order id',
  JSON_OBJECT('kind', 'PAYMENT', 'test', FALSE, 'needsConsuming', FALSE,
    'reference', JSON_OBJECT('gateway', 'BOOTPAY', 'providerId', CONCAT('stray-', i)),
    'purchase', JSON_OBJECT('type', 'ORDER', 'orderId', CONCAT('order-', i),
      'price', JSON_OBJECT('amount', '10000', 'currency', 'KRW'))),
  IF(i < 60, 'OPEN', 'DISMISSED'), @end - INTERVAL i * (@span DIV @promotions) MICROSECOND
FROM number WHERE i < @promotions ORDER BY i DESC;

-- Two grant batches a day. Their members are unknown, so the wallets above need no entries for them.
INSERT INTO grant_batch (id, idempotency_key, members_digest, cans, reason, status, counts, created_by,
  created_at)
SELECT 1000 - i, i, SHA2(i, 256), 5, 'Sorry for the outage', 'PAID',
  JSON_OBJECT('members', 20, 'pending', 0, 'granted', 0, 'unknown', 20, 'closed', 0, 'duplicate', 0,
    'cancelled', 0, 'reversed', 0),
  'operator', @end - INTERVAL 12 * i HOUR
FROM number WHERE i < 2 * @days;

INSERT INTO grant_batch_member (batch_id, member_id, status)
SELECT id, CONCAT('stranger-', i), 'UNKNOWN' FROM grant_batch JOIN number ON i < 20;
