ALTER TABLE charge
  ADD KEY by_gateway (gateway, completed_at) COMMENT 'Lists the unpaid charges of one gateway in the order of the ids';
