ALTER TABLE batch_failed_record DROP KEY by_cause, DROP COLUMN cause;
