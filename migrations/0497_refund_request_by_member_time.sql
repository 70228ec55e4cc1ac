ALTER TABLE refund_request
  ADD KEY by_member_time (member_id, created_at) COMMENT 'Finds the refunds on one page of a member''s timeline';
