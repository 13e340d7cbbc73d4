currency: USD
rules: {blocked_ips: [203.0.113.0/24]}
advertisers:
  - id: fernway
    name: Fernway Shoes
    opening_balance: {cash: 9000, bonus: 1000}
    campaigns:
      - {id: trail-shoes, pricing: cpc, bid: 0.90}
      - {id: shoe-banner, pricing: cpm, bid: 6}
  - id: kettlewell
    name: Kettlewell Tea
    opening_balance: {cash: 5000}
    campaigns:
      - {id: green-tea, pricing: cpc, bid: 0.40}
      - {id: teapots, pricing: cpc, bid: 0.65, daily_budget: 25}
  - id: lumo
    name: Lumo Lamps
    opening_balance: {cash: 30, bonus: 20}
    campaigns:
      - {id: desk-lamps, pricing: cpc, bid: 0.75}
