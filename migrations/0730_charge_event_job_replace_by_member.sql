ALTER TABLE charge_event_job DROP KEY by_member, RENAME KEY by_member_newest TO by_member;
