# Needs no model:
#   wf run workflows/quote.yaml -i kilos=2 -i zone=abroad
description: Quote the price of a parcel.
inputs:
  kilos: number
  zone: {type: string, default: home}
nodes:
  price:
    tool:
      name: shipping_cost                 # a function in tools/shipping.py
      with: {kilos: "{{ input.kilos }}", zone: "{{ input.zone }}"}
    on_error: {next: sorry}
    next: quote
  quote:
    text: Sending it costs {{ price.data.price }}.
  sorry:
    text: We have no price for that parcel.
