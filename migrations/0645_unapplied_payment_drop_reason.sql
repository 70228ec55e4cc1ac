ALTER TABLE unapplied_payment
  DROP COLUMN reason,
  MODIFY cause VARCHAR(32) NOT NULL COMMENT 'Why it was not applied',
  DROP KEY by_member,
  ADD KEY by_member (member_id, cause, status);
