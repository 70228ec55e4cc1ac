ALTER TABLE product ADD gateways JSON NULL COMMENT 'The gateways that sell it; NULL for all';
