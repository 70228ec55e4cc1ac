ALTER TABLE payment
  ADD refunded_charge_id CHAR(36) NULL COMMENT 'The charge that it was made for, if it was refunded in full before it could be credited',
  ADD KEY by_refunded_charge (refunded_charge_id);
