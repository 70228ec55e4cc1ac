ALTER TABLE refund_request
  ADD resolved_by VARCHAR(191) NULL COMMENT 'The operator who ended it as paid or not paid; NULL if the gateway did';
