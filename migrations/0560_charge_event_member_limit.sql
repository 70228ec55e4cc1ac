UPDATE charge_event
SET per_member_limit = guarded_member_limit, is_guarded = FALSE, changed_at = changed_at
WHERE is_guarded;
