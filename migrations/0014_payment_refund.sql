CREATE TABLE payment_refund (
  id BIGINT NOT NULL AUTO_INCREMENT COMMENT 'Order of arrival',
  payment_key VARCHAR(80) NOT NULL COMMENT 'The payment',
  part BIGINT NOT NULL COMMENT 'Numerator of the share refunded so far; 0 for a reversal',
  whole BIGINT NOT NULL COMMENT 'Denominator of that share',
  signed_at TIMESTAMP(6) NULL COMMENT 'When Apple signed the notice; NULL for other providers',
  created_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'Arrival',
  PRIMARY KEY (id),
  CONSTRAINT payment_refund_payment FOREIGN KEY (payment_key) REFERENCES payment (payment_key)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'Each distinct confirmed refund or reversal. Append-only';
