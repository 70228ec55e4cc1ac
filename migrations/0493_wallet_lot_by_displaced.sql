ALTER TABLE wallet_lot ADD KEY by_displaced (member_id, displaced) COMMENT 'Finds the lots whose spent cans were refunded';
