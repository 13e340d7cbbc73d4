currency: USD
products:
  - {id: boot-1, title: Red trail boots, categories: [shoes], seller: acme, price: 89.90, url: "https://shop.example/p/boot-1"}
  - {id: boot-2, title: Yellow rain boots, categories: [shoes], seller: brook, price: 45, url: "https://shop.example/p/boot-2"}
advertisers:
  - id: acme
    campaigns:
      - {id: acme-boots, pricing: cpc, bid: 0.80, daily_budget: 50, ads: [{item: boot-1}]}
  - id: brook
    campaigns:
      - {id: brook-boots, pricing: cpc, bid: 0.40, ads: [{item: boot-2, keywords: [{text: boots, premium: 0.10}]}]}
