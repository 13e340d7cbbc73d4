currency: USD
advertisers:
  - id: acme
    name: Acme Shoes
    opening_balance: {bonus: 25}
    campaigns:
      - {id: runners, pricing: cpc, bid: 0.80, daily_budget: 50}
      - {id: storefront, pricing: cpm, bid: 4}
