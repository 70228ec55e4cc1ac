ALTER TABLE report_day
  MODIFY report VARCHAR(16) NOT NULL COMMENT 'Which report the figures belong to, such as cans or sales',
  ADD item VARCHAR(128) NOT NULL DEFAULT '' COMMENT 'The payee or promotion whose figures these are; empty for those of the whole day' AFTER day,
  DROP PRIMARY KEY,
  ADD PRIMARY KEY (report, time_zone, day, item);
