ALTER TABLE unapplied_payment
  ADD KEY by_gateway (status, gateway) COMMENT 'Lists one gateway in the order of the ids',
  ADD KEY by_cause (status, cause) COMMENT 'Lists one cause in the order of the ids',
  ADD KEY by_gateway_cause (status, gateway, cause) COMMENT 'Lists one cause of one gateway in the order of the ids';
