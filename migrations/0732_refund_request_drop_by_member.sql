ALTER TABLE refund_request DROP KEY by_member;
