-- The format has changed. A run that was listing a slice starts that slice again.
DELETE FROM batch_bookmark;
