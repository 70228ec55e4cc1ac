-- Refunds up to this ledger entry were never taken from payees, so the audit leaves them out.
INSERT IGNORE INTO sweeper_state (name, value)
SELECT 'payee_refunds_after', CAST(IFNULL(MAX(id), 0) AS JSON) FROM ledger_entry;
