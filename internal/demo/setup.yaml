currency: USD
auction: {reserve: 0.10}
rules: {blocked_ips: [203.0.113.0/24]}
placements: [{id: home-top, width: 728, height: 90, reserve: 2}]
products:
  - {id: trail-shoe, title: Trail running shoes, categories: [shoes], offers: [{seller: fernway, price: 89}, {seller: stride, price: 85}]}
  - {id: rain-boot, title: Yellow rain boots, categories: [shoes], seller: fernway, price: 45}
  - {id: road-shoe, title: Road running shoes, categories: [shoes], seller: stride, price: 99}
  - {id: sencha, title: Sencha green tea, categories: [kitchen], seller: kettlewell, price: 12}
  - {id: teapot, title: Cast iron teapot, categories: [kitchen], seller: kettlewell, price: 38}
  - {id: desk-lamp, title: Brass desk lamp, categories: [home], seller: lumo, price: 64}
advertisers:
  - id: fernway
    name: Fernway Shoes
    opening_balance: {cash: 9000, bonus: 1000}
    creatives: [{id: spring-sale, image: "https://shop.example/spring.png", width: 728, height: 90, url: "https://shop.example/spring"}]
    campaigns:
      - id: trail-shoes
        pricing: cpc
        bid: 0.70
        ads: [{item: trail-shoe, keywords: [{text: running shoes, match: phrase, premium: 0.20}, gifts]}, {item: rain-boot}]
      - {id: shoe-banner, pricing: cpm, bid: 6, frequency_cap: {impressions: 3, per: 24h}, ads: [{creative: spring-sale}]}
  - id: stride
    name: Stride Sports
    opening_balance: {cash: 4000}
    campaigns:
      - {id: road-shoes, pricing: cpc, bid: 0.55, negatives: [boots], ads: [{item: road-shoe}, {item: trail-shoe}]}
  - id: kettlewell
    name: Kettlewell Tea
    opening_balance: {cash: 5000}
    campaigns:
      - {id: green-tea, pricing: cpc, bid: 0.40, ads: [{item: sencha, keywords: [tea, 绿茶, gifts]}]}
      - {id: teapots, pricing: cpc, bid: 0.65, daily_budget: 200, ads: [{item: teapot, keywords: [tea, gifts], categories: [kitchen]}]}
  - id: lumo
    name: Lumo Lamps
    opening_balance: {cash: 30, bonus: 20}
    campaigns:
      - {id: desk-lamps, pricing: cpc, bid: 0.75, ads: [{item: desk-lamp, keywords: [lamp, gifts], categories: [home]}]}
