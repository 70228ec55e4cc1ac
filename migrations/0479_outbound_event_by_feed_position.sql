ALTER TABLE outbound_event ADD KEY by_feed_position (feed_position);
