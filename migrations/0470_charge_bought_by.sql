ALTER TABLE charge
  ADD bought_by VARCHAR(128) NULL COMMENT 'The member who was credited, if a merge has changed member_id since. Reports show this one';
