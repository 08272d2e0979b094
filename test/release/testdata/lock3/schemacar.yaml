name: shop
subjects:
  orders/shop.Order:
    versions:
      - {version: 1, file: v1.avsc, state: retired}
      - {version: 2, file: v2.avsc}
  xml/Order:
    type: custom
    versions:
      - {version: 1, file: order.xsd}
