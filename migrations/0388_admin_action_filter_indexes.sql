ALTER TABLE admin_action ADD KEY by_actor (actor), ADD KEY by_action (action);
