CREATE TABLE charge_event (
  id BIGINT NOT NULL AUTO_INCREMENT COMMENT 'Order of creation',
  title VARCHAR(200) NOT NULL COMMENT 'Shown to members and operators',
  kind VARCHAR(16) NOT NULL COMMENT 'PERIOD or FIRST_CHARGE',
  bonus_percent DECIMAL(8, 4) NOT NULL COMMENT 'Bonus as a percentage of the cans bought',
  starts_at TIMESTAMP(6) NOT NULL COMMENT 'Start of the window, included',
  ends_at TIMESTAMP(6) NULL COMMENT 'End of the window, excluded; NULL for none',
  per_member_limit INT NULL COMMENT 'Most bonuses for one member; NULL for no limit',
  priority INT NOT NULL COMMENT 'The highest wins where events overlap',
  active TINYINT(1) NOT NULL COMMENT 'The emergency switch',
  created_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT 'Creation',
  PRIMARY KEY (id),
  KEY by_end (active, ends_at)
) DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin COMMENT = 'Promotions that add bonus cans to a charge';
