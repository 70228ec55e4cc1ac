INSERT INTO event_feed (id, last_position, pruned_position) VALUES (1, 0, 0) ON DUPLICATE KEY UPDATE id = id;
