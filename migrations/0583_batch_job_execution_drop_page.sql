ALTER TABLE batch_job_execution DROP COLUMN next_page, DROP COLUMN listed_pages;
