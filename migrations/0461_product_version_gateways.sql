ALTER TABLE product_version ADD gateways JSON NULL COMMENT 'The gateways that sold it; NULL for all';
