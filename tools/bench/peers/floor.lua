-- What MySQL alone can do, as a sysbench script. An event is one top-up with a bonus, or one spend:
-- the fewest statements that keep Makegood's rules, in durable commits, on bare tables.

sysbench.cmdline.options = {
  members = { "How many members the events are spread over", 10000 },
  work = { "What an event is: top-up or spend", "top-up" },
}

local TABLES = {
  "wallet (id BIGINT PRIMARY KEY, paid BIGINT NOT NULL DEFAULT 0, bonus BIGINT NOT NULL DEFAULT 0)",
  [[entry (id BIGINT AUTO_INCREMENT PRIMARY KEY, wallet_id BIGINT NOT NULL, cans BIGINT NOT NULL,
      INDEX (wallet_id))]],
  [[purchase (id BIGINT AUTO_INCREMENT PRIMARY KEY, wallet_id BIGINT NOT NULL,
      receipt VARBINARY(64) NOT NULL, UNIQUE (receipt), INDEX (wallet_id))]],
  [[owed (id BIGINT AUTO_INCREMENT PRIMARY KEY, purchase_id BIGINT NOT NULL,
      state VARCHAR(12) NOT NULL, due_at TIMESTAMP(6) NULL, UNIQUE (purchase_id),
      INDEX (state, due_at))]],
}

-- %d is the member. The job is inserted last, so that the payout finds it by LAST_INSERT_ID().
local CREDIT = {
  "SELECT paid FROM wallet WHERE id = %d FOR UPDATE",
  "UPDATE wallet SET paid = paid + 100 WHERE id = %d",
  "INSERT INTO entry (wallet_id, cans) VALUES (%d, 100)",
  "INSERT INTO purchase (wallet_id, receipt) VALUES (%d, UUID_TO_BIN(UUID()))",
  "INSERT INTO owed (purchase_id, state) VALUES (LAST_INSERT_ID(), 'PROCESSING')",
}
local PAYOUT = {
  "UPDATE wallet SET bonus = bonus + 10 WHERE id = %d",
  "UPDATE owed SET state = 'DONE' WHERE id = LAST_INSERT_ID() AND state = 'PROCESSING'",
  "INSERT INTO entry (wallet_id, cans) VALUES (%d, 10)",
}
local SPEND = {
  "SELECT paid FROM wallet WHERE id = %d FOR UPDATE",
  "INSERT INTO entry (wallet_id, cans) VALUES (%d, -7)",
  "UPDATE wallet SET paid = paid - 7 WHERE id = %d",
}
local TRANSACTIONS = { ["top-up"] = { CREDIT, PAYOUT }, spend = { SPEND } }

local session

function thread_init()
  session = sysbench.sql.driver():connect()
  session:query("SET transaction_isolation = 'READ-COMMITTED'")
end

function prepare()
  thread_init()
  for _, definition in ipairs(TABLES) do
    session:query("CREATE TABLE " .. definition)
  end
  session:bulk_insert_init("INSERT INTO wallet (id) VALUES")
  for member = 1, sysbench.opt.members do
    session:bulk_insert_next(("(%d)"):format(member))
  end
  session:bulk_insert_done()
end

local function commit(statements, member)
  session:query("BEGIN")
  for _, statement in ipairs(statements) do
    session:query(statement:format(member))
  end
  session:query("COMMIT")
end

function event()
  local member = sysbench.rand.uniform(1, sysbench.opt.members)
  for _, statements in ipairs(TRANSACTIONS[sysbench.opt.work]) do
    commit(statements, member)
  end
end

function sysbench.hooks.report_cumulative(total)
  local line = '{"perSecond": %f, "percentileMs": %f}'
  print(line:format(total.events / total.time_total, total.latency_pct * 1000))
end
