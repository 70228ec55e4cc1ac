ALTER TABLE member
  ADD refunded_top_ups INT NOT NULL DEFAULT 0 COMMENT 'How many of the member''s charges have refunded cans';
