ALTER TABLE admin_action
  ADD member_id VARCHAR(128) NULL COMMENT 'The member whose wallet, charge, payment or job was changed, if there is exactly one',
  ADD KEY by_member (member_id);
