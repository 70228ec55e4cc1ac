ALTER TABLE member
  ADD expiry_totals JSON NULL COMMENT 'A cache of the cans that expire at each time, in Unix microseconds, that many of the member''s lots share';
