name: example
subjects:
  orders-value:
    owner: checkout
    compatibility: BACKWARD_TRANSITIVE
    active: 3
    producers: {checkout: 3}
    consumers: {billing: 1, fulfilment: 3}
    versions:
      - {version: 1, file: order/v1/order.proto}
      - {version: 2, file: order/v2/order.proto, note: adds currency}
      - {version: 3, file: order/v3/order.proto, note: adds the delivery address and loyalty}

  alert-rules-value:
    owner: monitoring
    compatibility: BACKWARD
    active: 2
    producers: {rule-editor: 2}
    consumers: {alerter: 2}
    versions:
      - {version: 1, file: alert-rule/v1.json}
      - version: 2
        file: alert-rule/v2.json
        note: adds an optional channel
        examples: {valid: alert-rule/valid, invalid: alert-rule/invalid}

  shop.shipping.Carrier:
    owner: fulfilment
    versions:
      - {version: 1, file: shipment/carrier.avsc}

  shipments-value:
    owner: fulfilment
    active: 1
    versions:
      - version: 1
        file: shipment/shipment.avsc
        references:
          - {name: shop.shipping.Carrier, subject: shop.shipping.Carrier, version: 1}
