UPDATE member JOIN (
  SELECT member_id, COUNT(*) AS top_ups
  FROM (SELECT DISTINCT payment_key FROM payment_refund) AS refunded
  STRAIGHT_JOIN charge FORCE INDEX (by_payment) ON charge.payment_key = refunded.payment_key
  WHERE refunded_cans > 0 GROUP BY member_id
) AS counted ON member.id = counted.member_id
SET refunded_top_ups = top_ups;
