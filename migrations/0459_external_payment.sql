CREATE TABLE external_payment (
  external_id VARCHAR(255) NOT NULL COMMENT 'The id that its own gateway gave it',
  payment_key VARCHAR(80) NOT NULL COMMENT 'The payment',
  PRIMARY KEY (external_id, payment_key)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'Finds a reported payment by its id, without its channel';
