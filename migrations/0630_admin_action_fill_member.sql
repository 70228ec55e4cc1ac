UPDATE admin_action AS done
SET member_id = CASE
  WHEN action IN ('job.retry', 'job.make_due', 'job.give_up') THEN
    (SELECT job.member_id FROM charge_event_job AS job WHERE job.id = CAST(done.target AS SIGNED))
  WHEN action = 'payment.dismiss' THEN
    (SELECT item.member_id FROM unapplied_payment AS item WHERE item.id = CAST(done.target AS SIGNED))
  WHEN action IN ('wallet.adjust', 'wallet.limit', 'wallet.close', 'wallet.reset') THEN target
  ELSE IFNULL(
    JSON_VALUE(detail, '$.memberId') COLLATE utf8mb4_0900_bin,
    (SELECT charge.member_id FROM charge WHERE charge.id = JSON_VALUE(done.detail, '$.chargeId') COLLATE utf8mb4_0900_bin))
END
WHERE member_id IS NULL AND action IN (
  'job.retry', 'job.make_due', 'job.give_up', 'payment.dismiss', 'payment.apply', 'charge.refund',
  'refund.resolve', 'wallet.adjust', 'wallet.limit', 'wallet.close', 'wallet.reset');
