ALTER TABLE payment
  ADD reversals INT UNSIGNED NOT NULL DEFAULT 0 COMMENT 'How many failed refunds and won disputes its provider has shown';
