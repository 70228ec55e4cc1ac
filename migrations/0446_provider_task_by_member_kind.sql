ALTER TABLE provider_task
  ADD KEY by_member_kind (member_id, kind, status) COMMENT 'Finds the open rechecks of a member';
