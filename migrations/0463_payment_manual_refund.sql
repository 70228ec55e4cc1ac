ALTER TABLE payment
  ADD has_manual_refund TINYINT(1) NOT NULL DEFAULT 0 COMMENT 'Whether an operator has said that money went back, which its provider may never show';
