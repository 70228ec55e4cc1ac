CREATE TABLE payment (
  payment_key VARCHAR(80) NOT NULL COMMENT 'Provider and its id, or a hash of a long id',
  provider_id TEXT NOT NULL COMMENT 'Receipt id, transaction id or purchase token',
  refunded_part BIGINT NOT NULL DEFAULT 0 COMMENT 'Numerator of the share refunded',
  refunded_whole BIGINT NOT NULL DEFAULT 1 COMMENT 'Denominator of the share refunded',
  refund_revision INT NOT NULL DEFAULT 0 COMMENT 'How many times that share has changed',
  times_seen BIGINT NOT NULL DEFAULT 1 COMMENT 'How many times the provider has confirmed it',
  created_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'First seen',
  PRIMARY KEY (payment_key),
  CONSTRAINT payment_refund_is_a_share CHECK (refunded_part BETWEEN 0 AND refunded_whole)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'One row for each payment. Completions and refunds lock it first';
