-- Takes the place of the derived column `cause` at the cutover.
ALTER TABLE batch_failed_record
  ADD stored_cause VARCHAR(16) NOT NULL DEFAULT 'BAD_REPLY' COMMENT 'The code for why it last failed, such as LEFT_OUT or HTTP_404';
