description: One task for each item doubles it, and the results keep the items' order.
inputs: {size: int}
nodes:
  all:
    batch:
      over: "{{ range(input.size) }}"
      nodes:
        double: {set: {n: "{{ item * 2 }}"}}
      collect: "{{ double.n }}"
outputs: {result: "{{ all.results }}"}
