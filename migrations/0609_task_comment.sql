-- Separate from the change of columns, because MySQL rebuilds the table if one statement does both.
ALTER TABLE task COMMENT = 'The task queue: work that must happen later';
