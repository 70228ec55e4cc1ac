ALTER TABLE task DROP KEY by_due, DROP KEY by_status, RENAME KEY by_provider_id TO by_subject;
