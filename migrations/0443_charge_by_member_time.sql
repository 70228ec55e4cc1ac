ALTER TABLE charge
  ADD KEY by_member_time (member_id, completed_at, created_at) COMMENT 'Finds the recent charges of a member, paid or unpaid';
