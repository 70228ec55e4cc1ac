ALTER TABLE charge
  ADD channel VARCHAR(32) NULL COMMENT 'For the gateway EXTERNAL: where the payment was made, as the app''s server names it';
