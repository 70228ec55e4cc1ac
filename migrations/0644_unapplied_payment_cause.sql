-- The cause was left NULL where it was the same word as the reason.
UPDATE unapplied_payment SET cause = reason WHERE cause IS NULL;
