// A shop's server that uses Topsort's SDK: node sdk.mjs FOLDER-WITH-THE-SDK HOST KEY
import assert from "node:assert/strict";
import { createRequire } from "node:module";

const [folder, host, apiKey] = process.argv.slice(2);
assert.equal(new URL(host).hostname, "127.0.0.1"); // with no host, the SDK would call Topsort
const { TopsortClient } = createRequire(`${folder}/`)("@topsort/sdk");
const client = new TopsortClient({ apiKey, host });

const { results } = await client.createAuction({
  auctions: [
    { type: "listings", slots: 1, searchQuery: "red boots" },
    { type: "listings", slots: 2, category: { id: "shoes" } },
    { type: "listings", slots: 2, products: { ids: ["sandal", "other"] } },
    { type: "banners", slots: 1, slotId: "top", device: "mobile" },
  ],
});
assert.deepEqual(results.map((r) => r.winners.map((w) => w.id)), [["boot"], ["boot", "sandal"], ["sandal"], []]);

const when = { opaqueUserId: "shopper-1", occurredAt: new Date().toISOString() };
const ad = { ...when, resolvedBidId: results[0].winners[0].resolvedBidId, placement: { path: "/search", position: 1 } };
for (const events of [
  { pageviews: [{ ...when, id: "v1", page: { type: "cart", pageId: "cart", value: ["boot"] } }] },
  { impressions: [{ ...ad, id: "i1" }] },
  { clicks: [{ ...ad, id: "c1" }] },
  { clicks: [{ ...ad, id: "c1" }] },
  { purchases: [{ ...when, id: "o1", items: [{ productId: "boot", unitPrice: 59.9, quantity: 2, vendorId: "ann" }] }] },
]) {
  assert.deepEqual(await client.reportEvent(events), { ok: true, retry: false });
}

const stranger = new TopsortClient({ apiKey: "wrong", host });
await assert.rejects(stranger.reportEvent({ clicks: [] }), (error) => error.status === 401 && error.body.errCode === "invalid_api_key");
