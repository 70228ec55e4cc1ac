ALTER TABLE outbound_event
  ADD feed_position BIGINT NULL COMMENT 'Its place in the event feed, given after its commit; NULL until a reader reaches it';
