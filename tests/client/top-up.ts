// A top-up and a spend, through clients whose types are generated from docs/openapi/.
import createClient from "openapi-fetch";
import type { paths as AdminPaths } from "./admin.js";
import type { components, paths as MemberPaths } from "./verify.js";

declare const process: { argv: string[] };
const [memberUrl, adminUrl, sandbox] = process.argv.slice(2);

async function bearer(who: string) {
  const token = await (await fetch(`${sandbox}/sandbox/tokens/${who}`)).text();
  return { Authorization: `Bearer ${token}` };
}

function answer<T>(reply: { data?: T; error?: components["schemas"]["Problem"] }): T {
  if (reply.data === undefined) throw new Error(reply.error?.detail);
  return reply.data;
}

const app = createClient<MemberPaths>({ baseUrl: memberUrl, headers: await bearer("member/a01") });
const server = createClient<AdminPaths>({ baseUrl: adminUrl, headers: await bearer("server") });

const [product] = answer(await app.GET("/products")).items;
if (!product) throw new Error("nothing is on sale");
const { chargeId, checkout } = answer(
  await app.POST("/charges", { body: { productId: product.productId, gateway: "BOOTPAY" } }),
);

// @ts-expect-error: only a Bootpay checkout has a price.
checkout.price;
if (!("price" in checkout)) throw new Error("this is not a Bootpay checkout");
const paid = await fetch(`${sandbox}/sandbox/bootpay/pay`, {
  method: "POST",
  headers: { "Content-Type": "application/json" },
  body: JSON.stringify({ orderId: checkout.orderId, price: checkout.price }),
});
const { receiptId } = await paid.json();
answer(await app.POST("/charges/verify", { body: { chargeId, receiptId } }));

const spend = (key: string, cans: number) =>
  server.POST("/spends", {
    params: { header: { "Idempotency-Key": key } },
    body: { memberId: "a01", cans, reason: "a sticker" },
  });
answer(await spend("first", 30));
const refusal = (await spend("second", 1000)).error?.status;

const { paidCans, bonusCans } = answer(await app.GET("/wallet"));
console.log(JSON.stringify({ orderName: checkout.orderName, paidCans, bonusCans, refusal }));
