-- Earlier releases kept a promotion's versions only in the action log.
INSERT INTO charge_event_version (id, event_id, terms, replaced_at)
SELECT edit.id, promotion.id, detail->'$.before', edit.created_at
FROM charge_event AS promotion STRAIGHT_JOIN admin_action AS edit FORCE INDEX (by_target)
  ON target = CAST(promotion.id AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_0900_bin
WHERE action = 'event.change' AND edit.id NOT IN (SELECT id FROM charge_event_version);
