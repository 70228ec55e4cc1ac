-- Earlier releases kept a product's versions only in the action log.
INSERT INTO product_version (id, product_id, cans, prices, active, name, sort_order, created_at)
SELECT edit.id, product.id, detail->>'$.cans', detail->'$.prices', detail->>'$.active' = 'true',
  JSON_VALUE(detail, '$.name'), IFNULL(detail->>'$.sortOrder', 0), edit.created_at
FROM product STRAIGHT_JOIN admin_action AS edit FORCE INDEX (by_target) ON target = product.id
WHERE action = 'product.put' AND edit.id NOT IN (SELECT id FROM product_version);
