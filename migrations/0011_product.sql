CREATE TABLE product (
  id VARCHAR(150) NOT NULL COMMENT 'Also the product id in the App Store and Google Play',
  cans BIGINT NOT NULL COMMENT 'Cans in one unit',
  prices JSON NOT NULL COMMENT 'Decimal text by currency',
  active TINYINT(1) NOT NULL COMMENT 'Whether it is on sale',
  updated_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'Last change',
  PRIMARY KEY (id)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'What members can buy';
