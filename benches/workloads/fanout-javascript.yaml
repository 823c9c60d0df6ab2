description: The fanout, with each item doubled by code.
inputs: {size: int}
nodes:
  all:
    batch:
      over: "{{ range(input.size) }}"
      nodes:
        double:
          code:
            with: {item: "{{ item }}"}
            javascript: |
              function main({ params }) { return { n: params.item * 2 } }
      collect: "{{ double.n }}"
outputs: {result: "{{ all.results }}"}
