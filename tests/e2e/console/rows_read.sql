-- For each row of `top_up`, which top_ups.sql leaves behind, adds a finished recheck, an unpaid charge
-- and a dismissed payment. The unpaid charges are a day apart, counting back from 2026-01-01, and
-- their ids begin with their times, as real ones do. Only the two oldest of each are Apple's.

INSERT INTO task (task_key, kind, subject, member_id, charge_id, status, created_at)
SELECT SHA2(n, 256), 'RECHECK', n, member_id, charge_id, 'DONE', at FROM top_up;

INSERT INTO charge (id, member_id, product_id, gateway, status, cans, amount, currency, implicit, created_at)
SELECT LOWER(CONCAT(INSERT(LPAD(HEX(UNIX_TIMESTAMP(started) * 1000), 12, '0'), 9, 0, '-'), '-7000-8000-000000000000')),
  member_id, 'cans_100', IF(n < @each - 2, 'BOOTPAY', 'APPLE'), 'REQUEST', 100, 10000, 'KRW', FALSE, started
FROM (SELECT n, member_id, TIMESTAMP '2026-01-01 12:00:00' - INTERVAL n DAY AS started FROM top_up) AS unpaid;

INSERT INTO unapplied_payment (id, payment_key, notice, gateway, cause, detail, evidence, status)
SELECT n + 1, CONCAT('BOOTPAY:stray-', n), '', IF(n < 2, 'APPLE', 'BOOTPAY'),
  CASE n WHEN 0 THEN 'UNKNOWN_PRODUCT' WHEN 1 THEN 'SEVERAL_PRODUCTS' WHEN 2 THEN 'UNKNOWN_PRODUCT' ELSE 'UNKNOWN_ORDER' END,
  '', JSON_OBJECT('kind', 'UNCONFIRMED_REFUND', 'orderId', 'order', 'refundedAt', '',
    'reference', JSON_OBJECT('gateway', 'BOOTPAY', 'providerId', CONCAT('stray-', n))),
  IF(n = 3, 'OPEN', 'DISMISSED')
FROM top_up;
