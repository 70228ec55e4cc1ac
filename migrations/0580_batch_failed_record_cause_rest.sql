-- Copies the causes of the records that failed after the backfill.
UPDATE batch_failed_record SET stored_cause = cause WHERE stored_cause <> cause;
