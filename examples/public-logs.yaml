# Sources for some public logs, to be read as they were published. The logs are not included.
#
#   permille apply examples/public-logs.yaml
#   permille import --source ipinyou-impressions imp.20130606.txt.gz
#
# With no advertisers here, nothing is billed. To bill iPinYou's impressions, first give each of its
# advertisers a cpm campaign whose id is that advertiser's number, such as "1458".
sources:
  # iPinYou's season 2: imp.*, clk.* and conv.*. Its prices are fen a thousand impressions.
  - id: ipinyou-impressions
    format: tsv
    columns: &ipinyou [bid_id, stamp, log_type, uid, agent, address, region, city, exchange, domain, url, anonymous_url,
      slot, width, height, visibility, slot_format, floor, creative, bid, paid, landing, advertiser_id, tags]
    fields: {id: bid_id, request: bid_id, time: stamp, user: uid, campaign: advertiser_id, price: paid,
      placement: slot, channel: exchange, geo: region}
    constants: {type: impression}
    time_format: "%Y%m%d%H%M%S%L"
    timezone: Asia/Shanghai
    price_scale: 0.01
  - id: ipinyou-clicks
    format: tsv
    columns: *ipinyou
    fields: {id: bid_id, request: bid_id, time: stamp, user: uid, campaign: advertiser_id,
      placement: slot, channel: exchange, geo: region}
    constants: {type: click}
    time_format: "%Y%m%d%H%M%S%L"
    timezone: Asia/Shanghai
  - id: ipinyou-conversions # one bid can lead to several
    format: tsv
    columns: *ipinyou
    fields: {id: "@digest", request: bid_id, time: stamp, user: uid, advertiser: advertiser_id,
      placement: slot, channel: exchange, geo: region}
    constants: {type: conversion}
    time_format: "%Y%m%d%H%M%S%L"
    timezone: Asia/Shanghai

  # test.theta.txt of iPinYou's campaign 2997, from rlb-dp. It has no times. Import it through both.
  - id: ipinyou-replay-impressions
    separator: " "
    columns: &replay [click, market_price, predicted_ctr]
    fields: {id: "@row", price: market_price}
    constants: {type: impression, campaign: "2997", time: "2013-10-26T00:00:00+08:00"}
    price_scale: 0.01
  - id: ipinyou-replay-clicks
    separator: " "
    columns: *replay
    fields: {id: "@row"}
    constants: {type: click, campaign: "2997", time: "2013-10-26T00:00:00+08:00"}
    filter: column("click") == "1"

  # TalkingData's train_sample.csv. Import it through both. Its "device" is a model, so a visitor is made of three columns.
  - id: talkingdata-clicks
    fields: {id: "@digest", time: click_time}
    constants: {type: click}
    compute: &visitor {device: 'ip + "/" + device + "/" + os'}
    timezone: UTC
  - id: talkingdata-installs
    fields: {id: "@digest", time: attributed_time, channel: ""}
    constants: {type: activity}
    compute: *visitor
    filter: column("is_attributed") == "1"
    timezone: UTC

  # The Open Bandit Dataset's men.csv and women.csv. Import each through both.
  - id: open-bandit-impressions
    fields: &bandit {id: "@digest", request: "@digest", time: timestamp, item: item_id, placement: position}
    constants: {type: impression}
  - id: open-bandit-clicks
    fields: *bandit
    constants: {type: click}
    filter: column("click") == "1"

  # A sample of Avazu's, which keeps only the hour of each day. Its clicks are in a second file, row for row:
  #   zcat X_test_xsmall.csv.gz | paste -d, - y_test_xsmall.csv | permille import --source avazu-clicks -
  - id: avazu-impressions
    fields: &avazu {id: "@row", app: app_id, placement: site_id}
    constants: {type: impression}
    compute: &avazu-computed
      time: '"2014-10-31T" + column("hour") + ":00:00Z"'
      device: 'column("device_id") == "a99f214a" ? "" : column("device_id")' # most rows have that one, which names nobody
  - id: avazu-clicks
    fields: *avazu
    constants: {type: click}
    compute: *avazu-computed
    filter: column("click") == "1"

  # Any Apache or nginx access log, such as apache_logs of elastic/examples.
  - id: weblog
    format: access
