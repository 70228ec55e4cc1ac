UPDATE charge_event_audience AS list JOIN (
  SELECT CAST(NULLIF(terms ->> '$.audienceId', 'null') AS SIGNED) AS id, MAX(replaced_at) AS last_used
  FROM charge_event_version GROUP BY 1
) AS used ON used.id = list.id
SET replaced_at = last_used
WHERE list.id NOT IN (SELECT audience_id FROM charge_event WHERE audience_id IS NOT NULL);
