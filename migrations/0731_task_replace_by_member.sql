ALTER TABLE task DROP KEY by_member, RENAME KEY by_member_kind TO by_member;
