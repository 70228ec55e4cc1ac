-- Copies the imports that were made between the backfill and the cutover.
INSERT INTO member_import (member_id, as_of, has_charged)
SELECT entry.member_id, entry.created_at, IFNULL(entry.terms, '') LIKE '% hasCharged=true %'
FROM ledger_entry AS listed FORCE INDEX (once)
LEFT JOIN member_import AS copied ON copied.member_id = listed.reference
STRAIGHT_JOIN ledger_entry AS entry FORCE INDEX (PRIMARY) ON entry.id = listed.id
WHERE listed.kind = 'IMPORT' AND copied.member_id IS NULL;
