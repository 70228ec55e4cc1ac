ALTER TABLE refund_request DROP tries, DROP claim_token, DROP due_at;
