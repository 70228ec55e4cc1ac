INSERT INTO product (id, cans, prices, active) VALUES ('cans_100', 100, '{"KRW": "10000"}', TRUE);

INSERT INTO charge_event (id, title, kind, bonus_percent, starts_at, priority, active)
VALUES (1, 'Ten more', 'PERIOD', 10, '2020-01-01', 0, TRUE);
