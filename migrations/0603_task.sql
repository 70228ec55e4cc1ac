RENAME TABLE provider_task TO task;
