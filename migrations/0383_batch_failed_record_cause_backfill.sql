UPDATE batch_failed_record SET stored_cause = cause WHERE stored_cause <> cause;
