input: {kilos: 2, zone: abroad}
cases:
  - name: the plugin gives a price
    given:
      price: {data: {price: 14.5}}
    expect:
      asked: {price: {name: shipping_cost, arguments: {kilos: 2, zone: abroad}}}
      output: {text: Sending it costs 14.5.}

  - name: the plugin fails
    given:
      price: {error: we do not ship there}
    expect:
      path: [price, sorry]
