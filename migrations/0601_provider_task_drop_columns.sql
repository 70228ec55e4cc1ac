ALTER TABLE provider_task DROP gateway, DROP product_id, DROP hearsay, DROP is_unproven;
