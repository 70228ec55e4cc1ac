ALTER TABLE charge
  ADD failed_at TIMESTAMP(6) NULL COMMENT 'When a payment for it was first seen to fail. Unless it is paid after all, it then counts against no limit',
  ADD is_inferred TINYINT(1) NOT NULL DEFAULT 0 COMMENT 'Whether it was completed by a store purchase that did not name it';
