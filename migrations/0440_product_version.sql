CREATE TABLE product_version (
  id BIGINT NOT NULL AUTO_INCREMENT COMMENT 'Order of the versions',
  product_id VARCHAR(150) NOT NULL COMMENT 'The product',
  cans BIGINT NOT NULL COMMENT 'Cans in one unit',
  prices JSON NOT NULL COMMENT 'Decimal text by currency',
  active TINYINT(1) NOT NULL COMMENT 'Whether it was on sale',
  name VARCHAR(100) NULL COMMENT 'What members saw; NULL showed the id',
  sort_order INT NOT NULL COMMENT 'Its place in lists',
  created_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'When this version took effect',
  PRIMARY KEY (id),
  KEY by_product (product_id)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'Every version of a product, including the current one. Append-only';
