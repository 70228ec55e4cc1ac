ALTER TABLE charge_event_job
  ADD KEY by_member_newest (member_id) COMMENT 'Lists the jobs of a member in order of id';
