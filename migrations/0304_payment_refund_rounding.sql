ALTER TABLE payment_refund
  ADD has_iso_places TINYINT(1) NOT NULL DEFAULT 0 COMMENT 'Whether the sales report rounds it to the places of ISO 4217. Earlier refunds keep the places that they were reported with';
