ALTER TABLE member
  ADD merged_into VARCHAR(128) NULL COMMENT 'The member who has this one''s wallet since a merge. That member is never a merged one';
