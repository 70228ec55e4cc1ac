ALTER TABLE refund_request
  DROP KEY by_due,
  MODIFY last_error VARCHAR(1000) NULL COMMENT 'Why it was refused. While it is pending, see its task';
