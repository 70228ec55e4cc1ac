ALTER TABLE batch_failed_record RENAME COLUMN stored_cause TO cause, RENAME KEY by_stored_cause TO by_cause;
