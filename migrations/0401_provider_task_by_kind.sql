ALTER TABLE provider_task ADD KEY by_kind (kind, status), ADD KEY by_kind_due (kind, due_at);
